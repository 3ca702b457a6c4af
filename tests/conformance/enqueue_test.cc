// Graphs that a GPU's stream launches, and what faults do to them.
// client/python/gpu_enqueue_test.py captures them in CUDA graphs.

#include <array>
#include <csignal>
#include <functional>
#include <future>
#include <numeric>
#include <optional>
#include <thread>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

Graph Captured(const Session& session, const std::function<void()>& commands) {
  Capture capture = Ok(session.BeginCapture());
  commands();
  return Ok(capture.End());
}

Binding Bind(const Buffer& buffer, const View& memory, uint64_t offset, uint64_t size_bytes) {
  return {buffer, static_cast<std::byte*>(memory.data()) + offset, size_bytes, memory.gpu()};
}

// Enqueues a graph and waits for the session, on another thread, since the CPU adapter would wait.
std::future<absl::Status> EnqueueAndWait(const Session& session, const Graph& graph) {
  return std::async(std::launch::async, [&session, &graph] {
    KILN_RETURN_IF_ERROR(graph.Enqueue(nullptr));
    return session.Wait();
  });
}

// Commands that count their runs. The first lasts a few seconds, so that a fault can strike then.
class SlowAtFirst {
 public:
  SlowAtFirst(const Session& session, bool repeatable)
      : session_(session),
        count_(Ok(Compile(session, R"(
          [shader("compute")] [numthreads(1, 1, 1)]
          void count(RWStructuredBuffer<uint> runs) { ++runs[0]; })",
                          {.repeatable = true}))),
        slow_(Ok(Compile(session, R"(
          [shader("compute")] [numthreads(1, 1, 1)]
          void slow(uniform uint patience, StructuredBuffer<uint> runs,
                    RWStructuredBuffer<uint> zero) {
            uint stop = runs[0] - 1;
            for (uint i = 0; i < patience && stop == 0; ++i) InterlockedOr(zero[0], 0, stop);
          })",
                         {.repeatable = repeatable}))),
        runs_(Ok(session.CreateHostBuffer(4))),
        counted_(Ok(session.CreateBuffer(4))),
        zero_(Ok(session.CreateBuffer(4))) {}

  void Dispatch() const {
    const uint32_t patience = RunsOnHost(session_) ? 1'000'000'000 : 5'000'000;
    Ok(session_.Dispatch(count_, {1}, {{"runs", counted_}}));
    Ok(session_.Copy(counted_, runs_));
    Ok(session_.Dispatch(slow_, {1},
                         {{"patience", patience}, {"runs", counted_}, {"zero", zero_}}));
  }
  uint32_t runs() const { return std::atomic_ref(runs_.elements<uint32_t>()[0]).load(); }
  void AwaitStart() const {
    while (runs() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

 private:
  const Session& session_;
  Kernel count_;
  Kernel slow_;
  HostBuffer runs_;
  Buffer counted_;
  Buffer zero_;
};

void KillWorkerNow(const Session& session) {
  REQUIRE(kill(static_cast<pid_t>(ListingOf(session).worker_process), SIGKILL) == 0);
}

TEST_CASE("each enqueued launch has its own inputs and outputs", "[enqueue]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  constexpr uint32_t kLaunches = 300;
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBuffer(4));
  const Buffer sum = Ok(session.CreateBuffer(4));
  const Graph graph = Captured(session, [&] {
    Ok(session.Dispatch(saxpy, {1}, {{"a", 1}, {"n", 1}, {"x", x}, {"y", sum}}));
  });

  // Another session's buffers stand for the process's own memory, on the adapter's GPU if it has
  // one.
  const Session owner = Open({target.adapter});
  std::vector<float> terms(kLaunches);
  std::iota(terms.begin(), terms.end(), 1.0F);  // NOLINT(modernize-use-ranges): floats.
  const Buffer sums = Ok(owner.CreateBuffer(kLaunches * sizeof(float)));
  const View input = Ok(Ok(owner.CreateBufferFrom(terms)).Export());
  const View output = Ok(sums.Export());
  for (uint64_t offset = 0; offset < input.size_bytes(); offset += 4) {
    Ok(graph.Enqueue(nullptr, {{Bind(x, input, offset, 4)}, {Bind(sum, output, offset, 4)}}));
  }
  std::partial_sum(terms.begin(), terms.end(), terms.begin());
  CHECK(Ok(sums.Read<float>()) == terms);

  float on_host = -45'150;
  Ok(graph.Enqueue(nullptr, {{{x, &on_host, 4}}, {{sum, &on_host, 4}}}));
  CHECK(on_host == 0);
  CheckFails(graph.Enqueue(nullptr, {{{x, &on_host, 8}}}), kOutOfRange, {"8 bytes"});
  CheckFails(graph.Enqueue(nullptr, {{{sums, &on_host, 4}}}), kInvalidArgument,
             {"another session"});
}

TEST_CASE("an enqueued launch keeps its place among the session's calls", "[enqueue]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Buffer source = Ok(session.CreateBuffer(4));
  const Buffer seen = Ok(session.CreateBuffer(4));
  std::optional graph = Captured(session, [&] { Ok(session.Copy(source, seen)); });
  for (uint32_t turn = 1; turn <= 50; ++turn) {
    Ok(source.Write(std::array{turn}));
    Ok(graph->Enqueue(nullptr));
    if (turn == 50) graph.reset();
    Ok(session.Fill(source, 0));
    REQUIRE(Ok(seen.Read<uint32_t>()) == std::vector{turn});
  }
}

TEST_CASE("enqueued frames follow a scene's edits, and own their sensor's buffers", "[enqueue]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 1}));
  const Camera camera =
      Ok(scene.AddCamera({.width = 1, .height = 1, .position = {0, 0, 5}, .outputs = {"label"}}));
  const Frame plain = Ok(camera.Render());
  std::optional<Frame> frame;
  const Graph graph = Captured(session, [&] { frame = Ok(camera.Render()); });
  const auto label = [&] { return Ok(Ok(frame->Find("label")).buffer.Read<int32_t>()).at(0); };

  Ok(graph.Enqueue(nullptr));
  const Instance ball = Ok(scene.Add(Sphere{1}, {.label = 7}));
  CHECK(label() == -1);
  CheckFails(plain.Find("label"), kFailedPrecondition, {"stale"});
  Ok(graph.Enqueue(nullptr));
  Ok(ball.Remove());
  CHECK(label() == 7);
  Ok(graph.Enqueue(nullptr));
  CHECK(label() == -1);
  Ok(camera.Render());
  CHECK(Ok(Ok(Ok(camera.Render()).Find("numbers")).buffer.Read<uint32_t>()) == std::vector{6U});
}

TEST_CASE("a graph's commands can be replaced", "[enqueue]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Buffer word = Ok(session.CreateBuffer(4));
  const Graph graph = Captured(session, [&] { Ok(session.Fill(word, 1)); });
  Ok(graph.Enqueue(nullptr));
  Capture capture = Ok(session.BeginCapture());
  Ok(session.Fill(word, 2));
  Ok(capture.Replace(graph));
  CHECK(Ok(word.Read<uint32_t>()) == std::vector{1U});
  Ok(graph.Enqueue(nullptr));
  CHECK(Ok(word.Read<uint32_t>()) == std::vector{2U});
}

TEST_CASE("an enqueued launch's failure is raised once", "[enqueue]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::string_view raiser = GENERATE("fill", "wait", "close");
  CAPTURE(raiser);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBuffer(4));
  const Graph graph = Captured(
      session, [&] { Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", x}})); });
  absl::Status status = graph.Enqueue(nullptr);
  if (status.ok() && raiser == "fill") status = session.Fill(x, 0).status();
  if (status.ok() && raiser == "wait") status = session.Wait();
  if (status.ok()) status = session.Conclude();
  CheckFails(status, kOutOfRange, {"saxpy"});
  Ok(session.CheckEnqueued());
  Ok(session.Wait());
}

TEST_CASE("the next worker redoes a launch of Kiln's own work, and counts its frame once",
          "[enqueue]") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 2}));
  Ok(scene.AddPlane());
  const auto add_camera = [&] {
    return Ok(scene.AddCamera({.width = 4,
                               .height = 4,
                               .position = {0, 0, 5},
                               .outputs = {"depth"},
                               .noise = {{.stddev = {0.1F}, .seed = 3}}}));
  };
  const Camera camera = add_camera();
  const Buffer depth = camera.outputs().front().buffer;
  const Buffer kept = Ok(session.CreateBuffer(depth.size_bytes()));
  const SlowAtFirst slow(session, /*repeatable=*/true);
  const Graph graph = Captured(session, [&] {
    Ok(camera.Render());
    slow.Dispatch();
    Ok(session.Copy(depth, kept));
  });

  std::future<absl::Status> outcome = EnqueueAndWait(session, graph);
  slow.AwaitStart();
  KillWorkerNow(session);
  Ok(outcome.get());
  CHECK(slow.runs() == 2);
  const Frame undisturbed = Ok(add_camera().Render());
  CHECK(Ok(kept.Read<float>()) == Ok(Ok(undisturbed.Find("depth")).buffer.Read<float>()));
  CHECK(Ok(Ok(Ok(camera.Render()).Find("numbers")).buffer.Read<uint32_t>()) == std::vector{2U, 2U});
}

TEST_CASE("a launch that cannot be redone is let go as failed", "[enqueue]") {
  ON_EVERY_ADAPTER(session);
  const bool overwrites_input = GENERATE(false, true);
  const Buffer latest = Ok(session.CreateBuffer(4, "latest"));
  const Buffer previous = Ok(session.CreateBuffer(4));
  const SlowAtFirst slow(session, /*repeatable=*/overwrites_input);
  const Graph graph = Captured(session, [&] {
    Ok(session.Copy(latest, previous));
    if (overwrites_input) Ok(session.Fill(latest, 1));
    slow.Dispatch();
  });

  std::future<absl::Status> outcome = EnqueueAndWait(session, graph);
  slow.AwaitStart();
  KillWorkerNow(session);
  CheckFails(outcome.get(), kAborted, {"worker died", overwrites_input ? "'latest'" : "'slow'"});
  CHECK(slow.runs() == 1);
  // The session has lost nothing else, so it need not be resumed.
  Ok(EnqueueAndWait(session, graph).get());
  CHECK(slow.runs() == 2);
}

TEST_CASE("a launch that faults by itself is not tried again", "[enqueue]") {
  ON_EVERY_ADAPTER(session);
  const Kernel stray = Ok(Compile(session, R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void stray(uniform uint* data, uniform uint64_t far) { data[far] = 1; })",
                                  {.repeatable = true}));
  const Buffer word = Ok(session.CreateBuffer(4));
  const Graph graph = Captured(session, [&] {
    Ok(session.Dispatch(stray, {1}, {{"data", word}, {"far", uint64_t{1} << 34}}));
  });
  const uint64_t restarts = ListingOf(session).restarts;
  CheckFails(EnqueueAndWait(session, graph).get(), kAborted, {"the fault is that of"});
  CHECK(ListingOf(session).restarts == restarts + 1);
}

TEST_CASE("no launch runs on what lost work should have written", "[enqueue]") {
  ON_EVERY_ADAPTER(session);
  const Buffer word = Ok(session.CreateBuffer(4));
  const Graph graph = Captured(session, [&] { Ok(session.Fill(word, 1)); });
  Ok(graph.Enqueue(nullptr));
  const Blocker blocker(session);
  blocker.Start();
  KillWorker(session);
  CheckFails(EnqueueAndWait(session, graph).get(), kAborted, {"resumed"});
  Ok(session.Resume());
  Ok(EnqueueAndWait(session, graph).get());
}

TEST_CASE("a stream is let go when its session ends", "[enqueue]") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  const bool is_aborted = GENERATE(true, false);
  CAPTURE(target.adapter, is_aborted);
  Session session = Open(target);
  const SlowAtFirst slow(session, /*repeatable=*/true);
  const Graph graph = Captured(session, [&] { slow.Dispatch(); });

  std::future<absl::Status> outcome = EnqueueAndWait(session, graph);
  slow.AwaitStart();
  // A stopped worker answers nothing, so only the client can have let the stream go.
  const Adapter before = ListingOf(session);
  REQUIRE(kill(static_cast<pid_t>(before.worker_process), SIGSTOP) == 0);
  if (is_aborted) {
    session.Abort();
  } else {
    Ok(EndSession(session.number(), Daemon().address()));
  }
  const absl::Status status = outcome.get();
  KillWorkerNow(session);
  while (ListingOf(session).restarts == before.restarts) std::this_thread::yield();
  CheckFails(status, is_aborted ? kFailedPrecondition : kCancelled,
             {is_aborted ? "closed" : "operator"});
  CHECK(graph.Enqueue(nullptr) == status);
}

}  // namespace
}  // namespace kiln::testing
