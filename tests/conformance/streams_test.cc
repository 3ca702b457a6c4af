#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

using Calls = std::map<std::string, uint64_t>;
using Words = std::vector<uint32_t>;

// The result depends on the order of the steps.
constexpr std::string_view kStep = R"(
uniform uint addend;
[shader("compute")] [numthreads(1, 1, 1)]
void step(RWStructuredBuffer<uint> state) { state[0] = state[0] * 3 + addend; })";

uint32_t AfterSteps(uint32_t state, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) state = (state * 3) + i;
  return state;
}

void DispatchSteps(const Session& session, const Kernel& step, const Buffer& state,
                   uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    Ok(session.Dispatch(step, {1}, {{"addend", i}, {"state", state}}));
  }
}

TEST_CASE("submitting returns while an earlier kernel runs, however much is queued") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel step = Ok(Compile(session, kStep));
  const Buffer state = Ok(session.CreateBuffer(4));
  const Blocker blocker(session);

  const Ticket blocked = blocker.Start();
  DispatchSteps(session, step, state, 3000);  // More than a driver takes without blocking.
  CHECK(!Ok(blocked.Done()));
  const Session neighbour = Open(target);
  CHECK(Ok(Ok(neighbour.CreateBufferFrom(Words{5})).Read<uint32_t>()) == Words{5});
  blocker.Finish();

  CHECK(Ok(blocked.Done()));
  CHECK(Ok(state.Read<uint32_t>()) == Words{AfterSteps(0, 3000)});
}

TEST_CASE("the kernels of sixteen sessions all run at once") {
  ON_EVERY_ADAPTER(first);
  if (first.adapter().backend == "hip" && !RunsOnHost(first)) SKIP("HIP has fewer queues");
  Require(first, "concurrent_groups");
  struct Member {
    Session session;
    Kernel wait = Ok(Compile(session, R"(
      [shader("compute")] [numthreads(1, 1, 1)]
      void wait(uniform uint patience, RWStructuredBuffer<uint> flags) {
        InterlockedAdd(flags[1], 1);
        uint released = 0;
        for (uint i = 0; i < patience && released == 0; ++i) InterlockedOr(flags[0], 0, released);
        flags[2] = released;
      })"));
    HostBuffer flags = Ok(session.CreateHostBuffer(12));

    std::atomic_ref<uint32_t> flag(size_t index) const {
      return std::atomic_ref(flags.elements<uint32_t>()[index]);
    }
  };
  std::vector<Member> members;
  while (members.size() < 16) members.push_back({Open(target)});
  const uint32_t patience = RunsOnHost(first) ? 4'000'000'000 : 1'000'000;
  std::vector<Ticket> tickets;
  tickets.reserve(members.size());
  for (const auto& [session, wait, flags] : members) {
    tickets.push_back(Ok(session.Dispatch(wait, {1}, {{"patience", patience}, {"flags", flags}})));
  }
  for (const Member& member : members) {
    while (member.flag(1) == 0) std::this_thread::yield();
  }
  // Had any been waiting for another's queue, that one would have given up by now.
  for (const auto& [member, ticket] : std::views::zip(members, tickets)) {
    while (!Ok(ticket.Done())) member.flag(0) = 1;  // A GPU's atomic can undo the host's store.
    CHECK(member.flag(2) == 1);
  }
}

TEST_CASE("threads on their own streams do not mix up their globals") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel step = Ok(Compile(session, kStep));
  const auto run = [&](uint32_t addend) -> absl::StatusOr<Words> {
    KILN_ASSIGN_OR_RETURN(const Stream stream, session.CreateStream());
    KILN_ASSIGN_OR_RETURN(const Buffer state, session.CreateBuffer(4));
    const Arguments args = {{"addend", addend}, {"state", state}};
    for (int i = 0; i < 5; ++i) {
      KILN_RETURN_IF_ERROR(session.Dispatch(step, {1}, args, {.stream = stream}).status());
    }
    return state.Read<uint32_t>(stream);
  };
  std::vector<absl::StatusOr<Words>> results(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (uint32_t i = 0; i < results.size(); ++i)
      threads.emplace_back([&, i] { results[i] = run(i); });
  }
  for (uint32_t i = 0; i < results.size(); ++i) CHECK(Ok(results[i]) == Words{121 * i});
}

TEST_CASE("a graph runs its commands in order, in one driver launch") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Buffer state = Ok(session.CreateBuffer(4));
  const Buffer copy = Ok(session.CreateBuffer(8));
  std::optional<Graph> graph;
  {
    const Kernel step = Ok(Compile(session, kStep));
    Capture capture = Ok(session.BeginCapture());
    DispatchSteps(session, step, state, 100);
    Ok(session.Fill(copy, 0x07070707, {.offset = 3}));
    Ok(session.Copy(state, copy));
    graph = Ok(capture.End());
  }
  CHECK(Ok(state.Read<uint32_t>()) == Words{0});

  const Calls calls = DriverCallsOf(session, [&] { Ok(Ok(graph->Launch()).Wait()); });
  CHECK(calls == Calls{{"LaunchGraph", 1}, {"Signal", 1}});
  CHECK(Ok(Ok(graph->Launch({.timed = true})).Wait()).device_ns.value_or(0) > 0);
  CHECK(Ok(copy.Read<uint32_t>()) == Words{AfterSteps(AfterSteps(0, 100), 100), 0x07070707});
}

TEST_CASE("a graph can launch others, be empty, and hold what was dropped while it was captured") {
  ON_EVERY_ADAPTER(session);
  const Kernel step = Ok(Compile(session, kStep));
  const Buffer result = Ok(session.CreateBuffer(4));
  const Graph empty = Ok(Ok(session.BeginCapture()).End());
  Ok(Ok(empty.Launch()).Wait());

  Capture capture = Ok(session.BeginCapture());
  {
    const Buffer scratch = Ok(session.CreateBuffer(4));
    DispatchSteps(session, step, scratch, 4);
    Ok(session.Copy(scratch, result));
  }
  const Graph inner = Ok(capture.End());
  Capture outer = Ok(session.BeginCapture());
  for (const Graph& graph : {inner, empty, inner}) Ok(graph.Launch());
  Ok(Ok(outer.End()).Launch());
  CHECK(Ok(result.Read<uint32_t>()) == Words{AfterSteps(AfterSteps(0, 4), 4)});
}

TEST_CASE("graphs nest only so deep") {
  ON_EVERY_ADAPTER(session);
  absl::StatusOr<Graph> graph = Ok(session.BeginCapture()).End();
  int depth = 0;
  for (; graph.ok() && depth < 100; ++depth) {
    Capture capture = Ok(session.BeginCapture());
    Ok(graph->Launch());
    graph = capture.End();
  }
  CHECK(depth == 32);
  CheckFails(graph, kResourceExhausted, {"32 deep"});
}

TEST_CASE("what cannot be captured is refused by name") {
  ON_EVERY_ADAPTER(session);
  const Buffer buffer = Ok(session.CreateBuffer(4));
  {
    const Capture discarded = Ok(session.BeginCapture());
    CheckFails(Ok(session.Fill(buffer, 1)).Wait(), kFailedPrecondition, {"captured"});
    CheckFails(buffer.Write(Words{1}), kFailedPrecondition, {"a write"});
    CheckFails(buffer.Read<uint32_t>(), kFailedPrecondition, {"a read"});
    CheckFails(session.BeginCapture(), kFailedPrecondition, {"another capture"});
  }
  CHECK(Ok(buffer.Read<uint32_t>()) == Words{0});
}

TEST_CASE("an overrun inside a graph names its kernel, at each launch") {
  ON_EVERY_ADAPTER(session);
  const Kernel step = Ok(Compile(session, kStep));
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer word = Ok(session.CreateBuffer(4));
  Capture capture = Ok(session.BeginCapture());
  DispatchSteps(session, step, word, 2);
  Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", word}, {"y", word}}));
  DispatchSteps(session, step, word, 2);
  const Graph graph = Ok(capture.End());
  for (int i = 0; i < 2; ++i)
    CheckFails(Ok(graph.Launch()).Wait(), kOutOfRange, {"kernel 'saxpy'"});
}

TEST_CASE("a steady step allocates nothing") {
  ON_EVERY_ADAPTER(session);
  const Kernel step = Ok(Compile(session, kStep));
  const Buffer state = Ok(session.CreateBuffer(4));
  const auto run = [&] {
    Ok(state.Write(Words{1}));
    Ok(session.Dispatch(step, {1}, {{"addend", 2}, {"state", state}}, {.timed = true}));
    CHECK(Ok(state.Read<uint32_t>()) == Words{5});
  };
  run();
  CHECK(DriverCallsOf(session, run) ==
        Calls{{"Copy", 2}, {"Launch", 1}, {"RecordTimestamp", 2}, {"ElapsedNs", 1}, {"Signal", 3}});
}

}  // namespace
}  // namespace kiln::testing
