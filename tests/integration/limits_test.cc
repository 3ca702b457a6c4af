// Each limit refuses by name, changes nothing, and leaves the neighbours their share.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "tests/integration/actor.h"
#include "tests/integration/raw_session.h"
#include "tests/soak/footprint.h"

namespace kiln::testing {
namespace {

using enum absl::StatusCode;

constexpr uint64_t kMiB = 1 << 20;

Session Join(const LocalDaemon& daemon) { return Ok(Connect({.address = daemon.address()})); }

// Its macro expands to 2^60 copies of nothing.
std::string EndlessSource(int variant) {
  std::string macros = "#define M0\n";
  for (int i = 1; i <= 60; ++i) macros += Format("#define M{0} M{1} M{1}\n", i, i - 1);
  return Format(R"slang([shader("compute")] [numthreads({}, 1, 1)]
      void endless() {{ __requirePrelude(R"({}M60
      )"); }})slang",
                variant, macros);
}

// Of a process and all its descendants.
int64_t FamilyMemoryKib(pid_t process) {
  int64_t total = soak::Footprint::Of(process).memory_kib;
  for (const auto& thread : std::filesystem::directory_iterator(Format("/proc/{}/task", process))) {
    std::ifstream children(thread.path() / "children");
    for (pid_t child = 0; children >> child;) total += FamilyMemoryKib(child);
  }
  return total;
}

v1::Request CompileRequest(const std::string& source) {
  v1::Request request;
  request.mutable_create_kernel()->mutable_kernel()->set_source(source);
  return request;
}

absl::StatusOr<Graph> GraphOf(const Session& session, int times, const auto& submit) {
  Capture capture = Ok(session.BeginCapture());
  for (int i = 0; i < times; ++i) Ok(submit());
  return capture.End();
}

TEST_CASE("memory is limited for each session, and in all") {
  const LocalDaemon daemon = StartOnCpu({"--session-memory-limit=16MiB", "--memory-limit=24MiB",
                                         "--session-pinned-limit=8MiB", "--pinned-limit=12MiB"});
  const Session first = Join(daemon);
  const Session second = Join(daemon);
  const std::vector<Buffer> held = {Ok(first.CreateBuffer(16 * kMiB)),
                                    Ok(first.CreateHostBuffer(8 * kMiB))};
  CheckFails(first.CreateBuffer(1, "more"), kResourceExhausted,
             {"'more'", "device memory", "own limit is 16777216 (--session-memory-limit)"});
  CheckFails(first.CreateHostBuffer(1), kResourceExhausted, {"pinned", "own limit is 8388608"});
  CheckFails(second.CreateBuffer(9 * kMiB), kResourceExhausted, {"16777216 of 25165824"});
  CheckFails(second.CreateHostBuffer(5 * kMiB), kResourceExhausted,
             {"8388608 of 12582912", "--pinned-limit"});
  Ok(second.CreateBuffer(8 * kMiB));
  Ok(second.CreateHostBuffer(4 * kMiB));
}

TEST_CASE("a new buffer waits for memory that only unfinished work still holds") {
  const LocalDaemon daemon = StartOnCpu({"--memory-limit=64MiB"});
  const Actor actor(daemon);
  std::optional<Buffer> old = Ok(actor.session.CreateBuffer(48 * kMiB));
  actor.Submit();
  Ok(actor.session.Fill(*old, 1));
  old.reset();
  Ok(actor.session.GetStatistics());

  RawSession waiting(daemon.address());
  v1::Request request;
  request.mutable_create_buffer()->set_size_bytes(48 * kMiB);
  const uint64_t id = waiting.Send(request);
  request.mutable_get_statistics();
  waiting.Send(request);
  CHECK(waiting.Receive().has_get_statistics());
  actor.LetGo();
  const v1::Reply reply = waiting.Receive();
  CHECK((reply.id() == id && reply.has_create_buffer()));
}

TEST_CASE("sessions, objects, streams and descriptors are limited, and come back") {
  const LocalDaemon daemon =
      StartOnCpu({"--max-sessions=2", "--max-session-objects=4", "--max-session-streams=1",
                  "--max-session-descriptors=2", "--max-descriptors=3"});
  Session first = Join(daemon);
  const Session second = Join(daemon);
  for (const bool local : {true, false}) {
    CheckFails(Connect({.address = daemon.address(), .shared_memory = local}), kResourceExhausted,
               {"2 sessions", "--max-sessions"});
  }
  const Stream stream = Ok(first.CreateStream());
  CheckFails(first.CreateStream(), kResourceExhausted, {"1 streams", "--max-session-streams"});

  const std::vector slabs = {Ok(first.CreateBuffer(2 * kMiB)), Ok(first.CreateBuffer(2 * kMiB)),
                             Ok(second.CreateBuffer(2 * kMiB))};
  CheckFails(first.CreateBuffer(1), kResourceExhausted,
             {"2 descriptors", "--max-session-descriptors"});
  CheckFails(second.CreateBuffer(1), kResourceExhausted, {"3 descriptors", "--max-descriptors"});

  std::optional<Event> last = Ok(first.CreateEvent());
  CheckFails(first.CreateEvent(), kResourceExhausted, {"4 objects", "--max-session-objects"});
  last.reset();
  last = Ok(first.CreateEvent());

  // A session that is at its limits is restored, and is still at them.
  Ok(RestartAdapter("cpu:0", daemon.address()));
  Eventually([&] { return Ok(ListAdapters(daemon.address())).adapters.at(0).restarts == 1; });
  CheckFails(first.CreateEvent(), kResourceExhausted, {"4 objects"});
  Ok(first.Close());
  Eventually([&] { return second.CreateBuffer(1).ok(); });
  Eventually([&] { return Connect({.address = daemon.address()}).ok(); });
}

TEST_CASE("requests, sources and graphs are limited in size and depth") {
  const LocalDaemon daemon = StartOnCpu({"--request-limit=64KiB", "--source-limit=1KiB",
                                         "--max-graph-depth=2", "--session-object-limit=1MiB"});
  const Session session = Join(daemon);
  const Buffer data = Ok(session.CreateBufferFrom(std::vector<char>(100 << 10)));
  Ok(session.Wait());
  const std::string spaces(2000, ' ');
  CheckFails(session.Compile(spaces), kResourceExhausted, {"1024", "--source-limit"});
  CheckFails(session.Check(spaces, "cpu"), kResourceExhausted, {"1024", "--source-limit"});

  const auto fill = [&] { return session.Fill(data, 1); };
  CheckFails(GraphOf(session, 10'000, fill), kResourceExhausted, {"65536", "--request-limit"});
  const Graph inner = Ok(GraphOf(session, 100, fill));
  const auto launch_inner = [&] { return inner.Launch(); };
  CheckFails(GraphOf(session, 100, launch_inner), kResourceExhausted,
             {"1048576", "--session-object-limit"});
  const Graph outer = Ok(GraphOf(session, 1, launch_inner));
  CheckFails(GraphOf(session, 1, [&] { return outer.Launch(); }), kResourceExhausted,
             {"2 deep", "--max-graph-depth"});

  v1::Request request;
  auto* args = request.mutable_submit()->add_commands()->mutable_dispatch()->mutable_args();
  for (int depth = 0; depth < 1000; ++depth) {
    args = (*args->mutable_fields())["a"].mutable_struct_value();
  }
  CheckFails(RawSession(daemon.address()).Call(request), kInvalidArgument, {"too deep"});
}

TEST_CASE("a request that is too large says what it has too much of") {
  const LocalDaemon daemon = StartOnCpu();
  const Session session = Join(daemon);
  const Buffer word = Ok(session.CreateBuffer(4));
  const std::string label(200, 'x');
  const auto fill = [&] { return session.Fill(word, 1, {}, {.label = label}); };
  CheckFails(GraphOf(session, 30'000, fill), kResourceExhausted,
             {"create_graph", "30000 commands", "4194304", "fewer"});
  CheckFails(session.Compile(std::string(5 * kMiB, ' ')), kResourceExhausted,
             {"create_kernel", "source"});
}

TEST_CASE("scenes and meshes are limited") {
  const LocalDaemon daemon =
      StartOnCpu({"--max-worlds=2", "--max-instances=1", "--max-triangles=1"});
  const Session session = Join(daemon);
  CheckFails(session.CreateScene({.worlds = 3}), kResourceExhausted, {"3", "--max-worlds"});

  const std::vector<Vec3> corners = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}};
  const std::vector<Triangle> sides = {{0, 1, 2}, {2, 1, 0}};
  CheckFails(session.CreateMesh(corners, sides), kResourceExhausted,
             {"2 triangles", "--max-triangles"});
  const Mesh mesh = Ok(session.CreateMesh(corners, std::span(sides).first(1)));

  CheckFails(session.CreateScene({.max_instances = 2}), kResourceExhausted, {"--max-instances"});
  const Scene scene = Ok(session.CreateScene({.worlds = 2}));
  Ok(scene.AddMesh(mesh));
  CheckFails(scene.AddMesh(mesh), kResourceExhausted, {"instances"});
}

TEST_CASE("compiles are limited in number and time, and hold up nobody's dispatch") {
  const LocalDaemon daemon = StartOnCpu({"--max-session-compiles=1", "--max-compiles=2",
                                         "--max-compilers=1", "--compile-timeout=3600"});
  const Actor actor(daemon);
  RawSession first(daemon.address());
  RawSession second(daemon.address());
  first.Send(CompileRequest(EndlessSource(1)));
  CheckFails(first.Call(CompileRequest("")), kResourceExhausted, {"--max-session-compiles"});
  second.Send(CompileRequest(EndlessSource(2)));
  second.CreateBuffer(1);
  CheckFails(actor.session.Check("", "cpu"), kResourceExhausted,
             {"2 unfinished", "--max-compiles"});
  actor.Submit();
  actor.LetGo();
  CHECK(actor.runs() == 1);

  const LocalDaemon hasty = StartOnCpu({"--compile-timeout=1"});
  CheckFails(Join(hasty).Compile(EndlessSource(1)), kDeadlineExceeded, {"1000 ms"});
}

TEST_CASE("sessions take turns to compile, and an ended session's compiles are dropped") {
  const LocalDaemon daemon =
      StartOnCpu({"--max-compilers=1", "--max-compiles=3", "--compile-timeout=3600"});
  const auto quick = [](int width) {
    return Format(R"([shader("compute")] [numthreads({}, 1, 1)] void turn() {{}})", width);
  };
  const Session neighbour = Join(daemon);
  std::optional<RawSession> greedy(daemon.address());
  greedy->Send(CompileRequest(quick(1)));
  greedy->Send(CompileRequest(EndlessSource(1)));
  greedy->CreateBuffer(1);
  Ok(neighbour.Compile(quick(2)));
  REQUIRE(greedy->Receive().has_create_kernel());

  // The endless one has the compiler now. What waits behind it takes up the rest of the limit.
  for (const int width : {3, 4}) greedy->Send(CompileRequest(quick(width)));
  greedy->CreateBuffer(1);
  CheckFails(neighbour.Compile(quick(2)), kResourceExhausted, {"--max-compiles"});
  greedy.reset();
  Eventually([&] { return neighbour.Compile(quick(2)).ok(); });
  Ok(neighbour.Compile(quick(5)));  // This is in no cache, and needs the compiler.
}

TEST_CASE("a compile that two sessions asked for goes on when the first has ended") {
  const LocalDaemon daemon = StartOnCpu();
  const v1::Request request =
      CompileRequest(R"([shader("compute")] [numthreads(1, 1, 1)] void shared_by_two() {})");
  Ok(Join(daemon).Compile(R"([shader("compute")] [numthreads(1, 1, 1)] void first_of_all() {})"));
  std::optional<RawSession> first(daemon.address());
  RawSession second(daemon.address());
  for (RawSession* session : {&*first, &second}) {
    session->Send(request);
    session->CreateBuffer(1);
  }
  first.reset();
  CHECK(second.Receive().has_create_kernel());
}

TEST_CASE("a full queue, or replies that go unread, hold back only their own session") {
  const LocalDaemon daemon = StartOnCpu({"--session-queue-limit=1MiB"});
  const Actor neighbour(daemon);
  const auto neighbour_works = [&] {
    const Ticket ticket = neighbour.Submit();
    neighbour.LetGo();
    for (int i = 0; i < 500; ++i) Ok(neighbour.session.GetStatistics());
    return ticket.Wait().ok();
  };

  const Actor eager(daemon);
  const Buffer data = Ok(eager.session.CreateBuffer(4));
  eager.Submit();
  auto submitting = std::async(std::launch::async, [&] {
    absl::Status status;
    for (int i = 1; i <= 100'000; ++i) status.Update(eager.session.Fill(data, i).status());
    return status;
  });
  CHECK(neighbour_works());
  CHECK(submitting.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  eager.LetGo();
  Ok(submitting.get());
  CHECK(Ok(data.Read<int>()) == std::vector{100'000});

  RawSession deaf(daemon.address());
  v1::Request download;
  download.mutable_download()->set_buffer(deaf.CreateBuffer(kMiB));
  constexpr int kDownloads = 64;
  for (int i = 0; i < kDownloads; ++i) deaf.Send(download);
  CHECK(neighbour_works());
  for (int i = 0; i < kDownloads; ++i) REQUIRE(deaf.Receive().download().data().size() == kMiB);
}

// Too slow for every change: `./dev check large` runs these.
TEST_CASE("memory does not follow the count of compiles", "[.large]") {
  const LocalDaemon daemon = StartOnCpu({"--max-compilers=1"});
  const Session session = Join(daemon);
  const auto peak_kib = [&](int first, int last) {
    int64_t peak = 0;
    for (int number = first; number <= last; ++number) {
      Ok(session.Check(Format(R"([shader("compute")] [numthreads(1, 1, 1)]
          void put(RWStructuredBuffer<int> values) {{ values[0] = {}; }})",
                              number),
                       "sm_90"));
      // Not on a round number, at which a compiler may be on its way out.
      if (number % 50 == 45) peak = std::max(peak, FamilyMemoryKib(daemon.process_id()));
    }
    return peak;
  };
  const int64_t early_kib = peak_kib(1, 250);
  CHECK(peak_kib(251, 500) <= early_kib + soak::Footprint::kSlackKib);
}

TEST_CASE("a transfer over gRPC may pass 2 GiB", "[.large]") {
  const LocalDaemon daemon = StartOnCpu();
  const Session session = Ok(Connect({.address = daemon.address(), .shared_memory = false}));
  const Mapping memory = Ok(Mapping::Anonymous((2048 + 1) * kMiB));
  const std::span bytes(memory.data(), memory.size_bytes() - 1);
  const auto mark = [](uint64_t at) { return static_cast<std::byte>(1 + (at / kMiB % 251)); };
  for (uint64_t at = 0; at < bytes.size(); at += kMiB) bytes[at] = mark(at);
  const Buffer buffer = Ok(session.CreateBufferFrom(bytes));
  for (uint64_t at = 0; at < bytes.size(); at += kMiB) bytes[at] = {};
  Ok(buffer.ReadBytes(bytes));
  for (uint64_t at = 0; at < bytes.size(); at += kMiB) REQUIRE(bytes[at] == mark(at));
}

TEST_CASE("a limit that makes no sense stops the daemon") {
  for (const char* flag :
       {"--max-sessions=241", "--max-session-objects=0", "--max-session-objects=-1",
        "--request-limit=5MiB", "--watchdog=-1", "--watchdog=nan"}) {
    CAPTURE(flag);
    CheckFails(LocalDaemon::Start({.flags = {flag}}), kUnavailable, {"exited with status 2"});
  }
}

}  // namespace
}  // namespace kiln::testing
