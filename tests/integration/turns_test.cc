// One session's large or unfinished work does not hold up another's, before a restart or after.

#include <csignal>
#include <future>
#include <vector>

#include "base/child_process.h"
#include "base/shared_memory.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/integration/actor.h"
#include "tests/integration/raw_session.h"

namespace kiln::testing {
namespace {

using enum absl::StatusCode;

constexpr uint64_t kMiB = 1 << 20;

Session Join(const LocalDaemon& daemon) { return Ok(Connect({.address = daemon.address()})); }

AdapterLoad LoadOf(const LocalDaemon& daemon) {
  return Ok(ListAdapters(daemon.address())).adapters.at(0).load.value();
}

// Returns once the worker has died.
void KillWorker(const LocalDaemon& daemon) {
  const auto restarts = [&] { return Ok(ListAdapters(daemon.address())).adapters.at(0).restarts; };
  const uint32_t before = restarts();
  REQUIRE(kill(WorkerOf(daemon), SIGKILL) == 0);
  Eventually([&] { return restarts() > before; });
}

v1::Request StatisticsRequest() {
  v1::Request request;
  request.mutable_get_statistics();
  return request;
}

v1::Request FlatFieldRequest(RawSession& session, uint32_t side) {
  v1::Request request;
  auto& field = *request.mutable_create_mesh()->mutable_height_field();
  field.set_heights(session.CreateBuffer(sizeof(float) * side * side));
  field.set_rows(side);
  field.set_columns(side);
  return request;
}

Mesh TriangleOf(const Session& session) {
  return Ok(session.CreateMesh(std::vector<Vec3>{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}},
                               std::vector<Triangle>{{0, 1, 2}}));
}

TEST_CASE("a mesh's vertices count against the limit on triangles") {
  const LocalDaemon daemon = StartOnCpu({"--max-triangles=10"});
  const Session session = Join(daemon);
  std::vector<Vec3> vertices(31);
  const std::vector<Triangle> triangles = {{0, 1, 2}};
  CheckFails(session.CreateMesh(vertices, triangles, "cloud"), kResourceExhausted,
             {"'cloud'", "31 vertices", "limit is 30", "--max-triangles"});
  vertices.pop_back();
  Ok(session.CreateMesh(vertices, triangles));
}

TEST_CASE("a mesh that cannot fit is refused before it is read, and nothing stays taken") {
  const LocalDaemon daemon = StartOnCpu({"--memory-limit=64MiB"});
  RawSession session(daemon.address());
  const v1::Request large = FlatFieldRequest(session, 1000);
  const v1::Request small = FlatFieldRequest(session, 100);
  const auto used_bytes = [&] {
    return Ok(session.Call(StatisticsRequest())).get_statistics().used_bytes();
  };
  const uint64_t before = used_bytes();

  // An answer that waited for any work would come second.
  const uint64_t id = session.Send(large);
  session.Send(StatisticsRequest());
  const v1::Reply refusal = session.Receive();
  CHECK(refusal.id() == id);
  CheckFails(FromProto(refusal.error()), kResourceExhausted,
             {"1996002 triangles", "at least", "--memory-limit"});
  CHECK(used_bytes() == before);

  v1::Request release;
  release.mutable_release()->set_handle(Ok(session.Call(small)).create_mesh().mesh());
  Ok(session.Call(release));
  CHECK(used_bytes() == before);
}

TEST_CASE("a small mesh does not wait for another session's builds, which end with it") {
  const LocalDaemon daemon = StartOnCpu();
  {
    RawSession busy(daemon.address());
    const v1::Request request = FlatFieldRequest(busy, 1400);
    for (int i = 0; i < 6; ++i) busy.Send(request);
    // This follows the reading of all their heights, after which they are being built or wait.
    v1::Request download;
    download.mutable_download()->set_buffer(request.create_mesh().height_field().heights());
    download.mutable_download()->set_size_bytes(4);
    Ok(busy.Call(download));

    TriangleOf(Join(daemon));
    busy.Send(StatisticsRequest());
    CHECK(busy.Receive().has_get_statistics());
  }
  Eventually([&] { return LoadOf(daemon).sessions == 0; });
  TriangleOf(Join(daemon));
  CHECK(Ok(ListAdapters(daemon.address())).adapters.at(0).restarts == 0);
}

TEST_CASE("after a restart, a small session is served while a large one is still restored") {
  constexpr int kStreams = 100;
  const LocalDaemon daemon = StartOnCpu({"--memory-limit=16MiB"});
  const Session large = Join(daemon);
  std::vector<Event> events;
  while (events.size() < 4000) events.push_back(Ok(large.CreateEvent()));
  std::vector<Stream> streams;
  while (streams.size() < kStreams) streams.push_back(Ok(large.CreateStream()));
  const std::vector<uint32_t> words(2 * kMiB, 7);
  const Buffer data = Ok(large.CreateBufferFrom(words));
  Ok(large.Wait());
  RawSession small(daemon.address());
  small.CreateBuffer(4);

  // These wait in the ring for the next worker. The second has it look for empty slabs.
  const pid_t worker = WorkerOf(daemon);
  REQUIRE(kill(worker, SIGSTOP) == 0);
  small.Send(StatisticsRequest());
  v1::Request greedy;
  greedy.mutable_create_buffer()->set_size_bytes(12 * kMiB);
  small.Send(greedy);
  KillWorker(daemon);

  v1::Reply reply;
  while (reply.id() == 0) reply = small.Receive();
  // It counts the calls of all sessions.
  CHECK(reply.get_statistics().driver_calls().at("CreateStream") < kStreams);
  CheckFails(FromProto(small.Receive().error()), kResourceExhausted, {"--memory-limit"});
  CHECK(Ok(data.Read<uint32_t>()) == words);
  CHECK(Ok(large.GetStatistics()).driver_calls.at("CreateStream") > kStreams);
}

TEST_CASE("the renderer's kernels are restored with their session") {
  const LocalDaemon daemon = StartOnCpu();
  const Session session = Join(daemon);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddPlane({.position = {0, 0, -2}}));
  const Camera camera = Ok(scene.AddCamera({.width = 1, .height = 1, .outputs = {"depth"}}));
  const auto depth = [&] {
    const Buffer& output = camera.outputs().front().buffer;
    Ok(session.Fill(output, 0));
    Ok(Ok(camera.Render()).Wait());
    return Ok(output.Read<float>()).front();
  };
  const auto kernels_asked_for = [&] {
    const AdapterLoad load = LoadOf(daemon);
    return load.compiles + load.memory_cache_hits + load.disk_cache_hits;
  };
  CHECK(depth() == 2);
  const uint64_t before = kernels_asked_for();
  REQUIRE(before > 0);
  for (int restart = 0; restart < 2; ++restart) {
    KillWorker(daemon);
    CHECK(depth() == 2);
    CHECK(kernels_asked_for() == before);
  }
}

TEST_CASE("a suspect's open call starts nothing during another suspect's turn") {
  const LocalDaemon daemon = StartOnCpu({"--probation=600", "--memory-limit=64MiB"});
  const Actor first(daemon, "first");
  const Actor second(daemon, "second");
  const Actor outsider(daemon, "outsider");
  second.Submit();
  second.AwaitStart();
  CheckFails(first.Fault(), kAborted, {"suspects"});
  Ok(first.session.Resume());
  Ok(second.session.Resume());

  // A buffer that waits for memory stands for any call that waits, as for a compile.
  outsider.Submit();
  Ok(outsider.session.Fill(Ok(outsider.session.CreateBuffer(40 * kMiB)), 1));
  Ok(outsider.session.GetStatistics());
  const uint64_t requests = LoadOf(daemon).requests;
  auto made = std::async(std::launch::async, [&] { return first.session.CreateBuffer(40 * kMiB); });
  Eventually([&] { return LoadOf(daemon).requests > requests; });

  const Ticket running = second.Submit();
  second.AwaitStart();
  outsider.LetGo();
  Ok(outsider.session.Wait());
  CHECK(made.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
  second.LetGo();
  Ok(running.Wait());
  Ok(made.get());
}

TEST_CASE("a slab is zeroed by the next worker if the last died first, and only then") {
  const ScopedVariable dirty("KILN_FAKE_HIP_DIRTY", "1");
  // The first two are of the first slab and its buffer.
  const ScopedVariable fail("KILN_FAKE_HIP_FAIL", "hipMemsetD32Async:abort:3");
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "hip"}}));
  RawSession session(daemon.address());
  // The stand-in's slabs are host memory.
  const Mapping old_slab = Ok(Mapping::Of(session.SlabOf(session.CreateBuffer(4))));
  old_slab.data()[0] = std::byte{42};

  const Mapping slab = Ok(Mapping::Of(session.SlabOf(session.CreateBuffer(3 * kMiB))));
  CHECK(Ok(ListAdapters(daemon.address())).adapters.at(0).restarts == 1);
  REQUIRE(slab.size_bytes() > 3 * kMiB);
  CHECK(std::cmp_equal(std::count(slab.data(), slab.data() + slab.size_bytes(), std::byte()),
                       slab.size_bytes()));
  CHECK(old_slab.data()[0] == std::byte{42});
  CHECK(LoadOf(daemon).device_bytes == old_slab.size_bytes() + slab.size_bytes());
}

TEST_CASE("a slab that is in use is not zeroed after a restart, even if its zeroing had failed") {
  const ScopedVariable fail("KILN_FAKE_HIP_FAIL", "hipMemsetD32Async:1:3");
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "hip"}}));
  RawSession session(daemon.address());
  session.CreateBuffer(4);
  const Mapping slab = Ok(Mapping::Of(session.SlabOf(session.CreateBuffer(3 * kMiB))));
  slab.data()[0] = std::byte{42};
  KillWorker(daemon);
  session.CreateBuffer(4);
  CHECK(slab.data()[0] == std::byte{42});
}

}  // namespace
}  // namespace kiln::testing
