// A call whose answer never reaches its caller leaves nothing behind.

#include <atomic>
#include <csignal>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include <catch2/generators/catch_generators.hpp>
#include <google/protobuf/text_format.h>

#include "tests/integration/cpu_daemon.h"
#include "tests/integration/raw_session.h"

namespace kiln::testing {
namespace {

v1::Request RequestFrom(const std::string& text) {
  v1::Request request;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &request));
  return request;
}

v1::Request AddSpheres(uint64_t scene, int count) {
  v1::Request request;
  request.mutable_add_instances()->set_scene(scene);
  for (int i = 0; i < count; ++i) {
    request.mutable_add_instances()->add_instances()->mutable_sphere()->set_radius(1);
  }
  return request;
}

// Of the first session.
SessionSummary FirstSummary(const LocalDaemon& daemon) {
  return Ok(ListSessions(daemon.address())).sessions.at(0);
}

bool IsStopped(pid_t process) {
  std::string line;
  std::getline(std::ifstream(Format("/proc/{}/stat", process)), line);
  return line.contains(") T ");
}

void ReplaceWorker(const LocalDaemon& daemon) {
  const uint64_t restarts = Ok(ListAdapters(daemon.address())).adapters.at(0).restarts;
  REQUIRE(kill(WorkerOf(daemon), SIGKILL) == 0);
  Eventually([&] { return Ok(ListAdapters(daemon.address())).adapters.at(0).restarts > restarts; });
}

TEST_CASE("the calls whose replies a fault lost are answered, and make their things once") {
  const LocalDaemon daemon = StartOnCpu();
  RawSession raw(daemon.address());
  const uint64_t scene =
      Ok(raw.Call(RequestFrom("create_scene { worlds: 1 }"))).create_scene().scene();
  const uint64_t large = raw.CreateBuffer(2 << 20);
  Ok(raw.Call(AddSpheres(scene, 2)));
  const auto used_bytes = [&] {
    return Ok(raw.Call(RequestFrom("get_statistics {}"))).get_statistics().used_bytes();
  };
  const uint64_t used_before = used_bytes();

  // The download's reply fills the ring, so those that follow stay in the worker. A new slab shows
  // how far the worker has come.
  const uint64_t slab_bytes = FirstSummary(daemon).device_bytes;
  const auto await_slab = [&](uint64_t size_bytes) {
    raw.Send(RequestFrom(Format("create_buffer {{ size_bytes: {} }}", size_bytes)));
    Eventually([&] { return FirstSummary(daemon).device_bytes >= slab_bytes + size_bytes; });
    Eventually([&] { return FirstSummary(daemon).queued_submissions == 0; });
  };
  raw.Send(RequestFrom(Format("download {{ buffer: {} }}", large)));
  await_slab(16 << 20);
  raw.Send(AddSpheres(scene, 3000));
  raw.Send(RequestFrom(Format("add_lights {{ scene: {} lights {{ kind: KIND_SKY }} }}", scene)));
  await_slab(64 << 20);
  ReplaceWorker(daemon);

  for (int replies = 0; replies < 5; ++replies) CHECK(!raw.Receive().has_error());
  CHECK(Ok(raw.Call(AddSpheres(scene, 1))).add_instances().instances(0).index() == 3002);
  const v1::Reply light = Ok(raw.Call(
      RequestFrom(Format("add_lights {{ scene: {} lights {{ kind: KIND_SKY }} }}", scene))));
  CHECK(light.add_lights().lights(0).index() == 1);
  CHECK(used_bytes() == used_before + (80 << 20));
}

TEST_CASE("a fault in the middle of a long addition leaves all of it, once") {
  constexpr uint32_t kCount = 20'000;
  const LocalDaemon daemon = StartOnCpu();
  RawSession raw(daemon.address());
  const uint64_t scene =
      Ok(raw.Call(RequestFrom("create_scene { worlds: 1 }"))).create_scene().scene();
  const uint64_t id = raw.Send(AddSpheres(scene, kCount));
  // A neighbour is served between its pieces.
  const Session neighbour = Ok(Connect({.address = daemon.address()}));
  for (int i = 0; i < 50; ++i) Ok(neighbour.GetStatistics());
  ReplaceWorker(daemon);

  v1::Reply reply;
  while (reply.id() != id && reply.failed_through() < id) reply = raw.Receive();
  CHECK(reply.add_instances().instances_size() == kCount);
  CHECK(Ok(raw.Call(AddSpheres(scene, 1))).add_instances().instances(0).index() == kCount);
}

TEST_CASE("the rest of a new object's data does not seem to arrive after a fault") {
  const LocalDaemon daemon = StartOnCpu();
  RawSession raw(daemon.address());
  const uint64_t buffer = raw.CreateBuffer(4);
  const uint64_t kernel = Ok(raw.Call(RequestFrom(R"(create_kernel { kernel { source:
      '[shader("compute")] [numthreads(1, 1, 1)] '
      'void wait(RWStructuredBuffer<uint> flag) { for (uint go = 0; go == 0;) InterlockedOr(flag[0], 0, go); }'
  } })")))
                              .create_kernel()
                              .kernel();
  const auto upload = [&](std::string_view how, int offset) {
    return RequestFrom(
        Format("{} upload {{ buffer: {} offset: {} data: 'a' stream: 1 }}", how, buffer, offset));
  };
  raw.Send(
      RequestFrom(Format(R"(one_way: true submit {{ commands {{ dispatch {{ kernel: {} threads: 1
      args {{ fields {{ key: "flag" value {{ struct_value {{
        fields {{ key: "buffer" value {{ string_value: "{}" }} }} }} }} }} }} }} }} }})",
                         kernel, buffer)));
  Ok(raw.Call(RequestFrom("get_statistics {}")));
  ReplaceWorker(daemon);

  CheckFails(raw.Call(upload("one_way: true report_success: true", 0)), absl::StatusCode::kAborted);
  Ok(raw.Call(upload("", 0)));
}

TEST_CASE("a long one-way addition is done before the next request") {
  const LocalDaemon daemon = StartOnCpu();
  RawSession raw(daemon.address());
  const uint64_t scene =
      Ok(raw.Call(RequestFrom("create_scene { worlds: 1 }"))).create_scene().scene();
  v1::Request many = AddSpheres(scene, 5000);
  many.set_one_way(true);
  raw.Send(many);
  CHECK(Ok(raw.Call(AddSpheres(scene, 1))).add_instances().instances(0).index() == 5000);
}

TEST_CASE("what an interrupted call makes is not drawn, and takes no room") {
  const LocalDaemon daemon = StartOnCpu();
  std::atomic<bool> interrupts = false;
  const Session session = Ok(Connect(
      {.address = daemon.address(), .shared_memory = GENERATE(true, false), .check_interrupt = [&] {
         return interrupts ? absl::CancelledError("interrupted") : absl::OkStatus();
       }}));
  const Scene scene = Ok(session.CreateScene({.max_instances = 2, .max_lights = 1}));
  Ok(scene.AddPlane({.label = 1}));
  const Camera camera =
      Ok(scene.AddCamera({.width = 1, .height = 1, .position = {0, 0, 9}, .outputs = {"label"}}));
  if (GENERATE(false, true)) Ok(scene.colors());

  const auto interrupt = [&](const auto& call) {
    const pid_t worker = WorkerOf(daemon);
    REQUIRE(kill(worker, SIGSTOP) == 0);
    Eventually([&] { return IsStopped(worker); });
    interrupts = true;
    CheckFails(call(), absl::StatusCode::kCancelled);
    interrupts = false;
    REQUIRE(kill(worker, SIGCONT) == 0);
  };
  interrupt([&] { return scene.Add(Sphere{1}, {.label = 2}); });
  CHECK(Ok(Ok(camera.Render()).Read<int32_t>("label")) == std::vector{1});
  interrupt([&] { return scene.AddLight({}); });
  CHECK(Ok(scene.AddLight({})).index() == 0);
  CHECK(Ok(scene.AddPlane()).index() == 1);
  const uint64_t used_bytes = Ok(session.GetStatistics()).used_bytes;
  interrupt([&] { return session.CreateBuffer(1 << 20); });
  CHECK(Ok(session.GetStatistics()).used_bytes == used_bytes);
}

TEST_CASE("a large scene's parts no longer count once it is released") {
  const LocalDaemon daemon = StartOnCpu({"--max-session-objects", "6000"});
  const Session session = Ok(Connect({.address = daemon.address()}));
  const std::vector<std::pair<Shape, InstanceOptions>> crowd(5000, {Sphere{1}, {}});
  for (int round = 0; round < 3; ++round) {
    const Scene scene = Ok(session.CreateScene({}));
    CHECK(Ok(scene.AddAll(crowd)).back().index() == 4999);
    CheckFails(scene.AddAll(crowd), absl::StatusCode::kResourceExhausted, {"session-objects"});
  }
}

}  // namespace
}  // namespace kiln::testing
