#include <future>
#include <optional>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

using Floats = std::vector<float>;

TEST_CASE("when an idle worker is killed, every object keeps its handle and its contents") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Stream stream = Ok(session.CreateStream());
  const Floats pattern(3'000'000, 1.5);
  const Buffer large = Ok(session.CreateBufferFrom(pattern));
  const Buffer y = Ok(session.CreateBufferFrom(Floats{1, 2}, "y"));
  std::optional<Graph> graph;
  uint64_t released = 0;
  {
    // Only the graph keeps this one.
    const Buffer x = Ok(session.CreateBufferFrom(Floats{10, 20}));
    released = x.handle();
    Capture capture = Ok(session.BeginCapture());
    Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", y}}));
    graph = Ok(capture.End());
  }
  Ok(session.Wait());
  const uint64_t used_bytes = Ok(session.GetStatistics()).used_bytes;

  for (const float round : {1.0F, 2.0F}) {
    KillWorker(session);
    CHECK(Ok(session.GetStatistics()).used_bytes == used_bytes);
    // A new buffer must not be given an old one's memory.
    Ok(session.Fill(Ok(session.CreateBuffer(256)), 0xffffffff));
    Ok(graph->Launch({.stream = stream}));
    CHECK(Ok(y.Read<float>(stream)) == Floats{1 + (10 * round), 2 + (20 * round)});
    CHECK((Ok(large.Read<float>()) == pattern));
    const Arguments args = {{"a", 1}, {"n", 2}, {"x", BufferHandle{released}}, {"y", y}};
    CheckFails(Ok(session.Dispatch(saxpy, {2}, args)).Wait(), kNotFound);
  }
}

TEST_CASE("when a busy worker is killed, its unfinished work fails with the cause") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Session bystander = Open(target);
  const Buffer theirs = Ok(bystander.CreateBufferFrom(Floats{3}));
  Ok(bystander.Wait());
  const Buffer mine = Ok(session.CreateBufferFrom(Floats{4}));
  const Blocker blocker(session);
  const Event reached = Ok(session.CreateEvent());
  const Event unreached = Ok(session.CreateEvent());
  Ok(session.RecordEvent(reached));
  Ok(session.Wait());

  const Ticket lost = blocker.Start();
  Ok(session.RecordEvent(unreached));
  auto waiting = std::async(std::launch::async, [&] { return lost.Wait(); });
  KillWorker(session);
  CheckFails(waiting.get(), kAborted, {"worker", "SIGKILL"});
  CheckFails(mine.Read<float>(), kAborted, {"resumed", "SIGKILL"});
  CHECK(Ok(theirs.Read<float>()) == Floats{3});

  CheckFails(session.Fill(mine, 0), kAborted, {"resumed", "SIGKILL"});
  CheckFails(mine.Write(Floats{0}), kAborted, {"resumed", "SIGKILL"});
  if (!target.remote) CheckFails(mine.Export(), kAborted, {"resumed", "SIGKILL"});
  const ResumeSessionResponse resumed = Ok(session.Resume());
  CHECK(resumed.first_lost_ticket == lost.number());
  CHECK(Ok(mine.Read<float>()) == Floats{4});
  CheckFails(lost.Wait(), kAborted, {"lost"});
  KillWorker(session);
  CheckFails(lost.Wait(), kAborted, {"lost"});
  Ok(session.Wait());

  Ok(reached.Wait());
  CheckFails(unreached.Wait(), kAborted, {"lost"});
  Ok(session.RecordEvent(unreached));
  Ok(unreached.Wait());
}

TEST_CASE("a kernel that faults costs a restart, and no data") {
  ON_EVERY_ADAPTER(session);
  const Kernel stray = Ok(Compile(session, R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void stray(uniform float* data, uniform uint64_t far) { data[far] = 1; })"));
  const Buffer data = Ok(session.CreateBufferFrom(Floats{6}));
  Ok(session.Wait());
  const uint32_t restarts = ListingOf(session).restarts;

  const Ticket ticket = Ok(session.Dispatch(stray, {1}, {{"data", data}, {"far", 1ULL << 34}}));
  CheckFails(ticket.Wait(), kAborted,
             {session.adapter().is_gpu ? "illegal memory access" : "SIGSEGV",
              Format("the fault is that of session {} (kernel 'stray')", session.number())});
  Ok(session.Resume());
  CHECK(Ok(data.Read<float>()) == Floats{6});
  CHECK(ListingOf(session).restarts == restarts + 1);
}

TEST_CASE("a kernel that traps is named, in its graph, and costs no data") {
  ON_EVERY_ADAPTER(session);
  const Kernel trap = Ok(Compile(session, R"slang(
    #ifdef KILN_CUDA
    void Trap() { __intrinsic_asm "__trap()"; }
    #else
    void Trap() { __intrinsic_asm "__builtin_trap()"; }
    #endif
    [shader("compute")] [numthreads(1, 1, 1)]
    void trap(RWStructuredBuffer<float> data) { if (data[0] > 0) Trap(); data[0] = 1; })slang"));
  const Buffer data = Ok(session.CreateBufferFrom(Floats{6}));
  Capture capture = Ok(session.BeginCapture());
  Ok(session.Dispatch(trap, {1}, {{"data", data}}));
  const Graph graph = Ok(capture.End());
  Ok(session.Wait());

  CheckFails(Ok(graph.Launch()).Wait(), kAborted, {"the fault is that of", "kernel 'trap'"});
  Ok(session.Resume());
  CHECK(Ok(data.Read<float>()) == Floats{6});
}

TEST_CASE("the watchdog ends a kernel that runs too long, and an idle neighbour only pauses") {
  const std::string adapter = GENERATE(from_range(Targets(/*remote_too=*/false))).adapter;
  CAPTURE(adapter);
  const LocalDaemon daemon = StartDaemon({"--watchdog", "1.5", "--adapters", adapter, "--log-level",
                                          "off", "--cache-folder", CacheFolder()});
  const Session session = Ok(Connect({.address = daemon.address(), .adapter = adapter}));
  const Session neighbour = Ok(Connect({.address = daemon.address(), .adapter = adapter}));
  const Buffer theirs = Ok(neighbour.CreateBufferFrom(Floats{3}));
  Ok(neighbour.Wait());
  const Blocker blocker(session);

  const Ticket ticket = blocker.Start();
  CheckFails(ticket.Wait(), kAborted,
             {"watchdog", "1.5 s", "the fault is that of session 1 (kernel 'block')"});
  CHECK(Ok(theirs.Read<float>()) == Floats{3});
  CHECK(Ok(session.Resume()).first_lost_ticket == ticket.number());
  blocker.Start();
  blocker.Finish();
}

TEST_CASE("a kernel and a host buffer may be released while their dispatch waits") {
  ON_EVERY_ADAPTER(session);
  const Blocker blocker(session);
  const Buffer y = Ok(session.CreateBuffer(4));
  {
    const Kernel saxpy = Ok(Compile(session, kSaxpy));
    const HostBuffer x = Ok(session.CreateHostBuffer(4));
    x.elements<float>()[0] = 3;
    blocker.Start();
    Ok(session.Dispatch(saxpy, {1}, {{"a", 2}, {"n", 1}, {"x", x}, {"y", y}}));
  }
  Ok(session.TrimMemory());
  blocker.Finish();
  CHECK(Ok(y.Read<float>()) == Floats{6});
}

}  // namespace
}  // namespace kiln::testing
