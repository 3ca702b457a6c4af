// Host buffers, staged transfers, downloads and views.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

std::vector<uint32_t> RandomWords(size_t count, uint32_t seed) {
  std::vector<uint32_t> words(count);
  std::ranges::generate(words, std::mt19937(seed));
  return words;
}

// A comparison of the vectors themselves would print them.
bool Same(std::span<const uint32_t> first, std::span<const uint32_t> second) {
  return std::ranges::equal(first, second);
}

TEST_CASE("a host buffer is filled in place, copied, and read in place") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::vector<uint32_t> words = RandomWords(700'001, 1);
  const HostBuffer up = Ok(session.CreateHostBuffer(words.size() * 4, "up"));
  const HostBuffer down = Ok(session.CreateHostBuffer(words.size() * 4, "down"));
  const Buffer device = Ok(session.CreateBuffer(words.size() * 4));
  CHECK(std::ranges::count(down.elements<uint32_t>(), 0) == std::ssize(words));

  std::ranges::copy(words, up.elements<uint32_t>().begin());
  Ok(session.Copy(up, device));
  Ok(Ok(session.Copy(device, down)).Wait());
  CHECK(Same(down.elements<uint32_t>(), words));
  CHECK(Ok(session.GetStatistics()).host_used_bytes >= words.size() * 8);

  // Only the range that was named changes.
  down.elements<uint32_t>()[0] = 5;
  Ok(session.Fill(down, 9, {.offset = 4, .size_bytes = 4}));
  Ok(down.Write(std::array{7U}, {.offset = 8}));
  Ok(session.Wait());
  CHECK(Same(down.elements<uint32_t>().first(4), std::array{5U, 9U, 7U, words[3]}));
  down.elements<uint32_t>()[3] = 11;
  CHECK(Same(Ok(down.Read<uint32_t>()), down.elements<uint32_t>()));
}

TEST_CASE("kernels and graphs address host buffers directly") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const HostBuffer x = Ok(session.CreateHostBuffer(12));
  const HostBuffer y = Ok(session.CreateHostBuffer(12));
  const Arguments args = {{"a", 2.0}, {"n", 3}, {"x", x}, {"y", y}};
  std::ranges::copy(std::array{1, 2, 3}, x.elements<float>().begin());
  Ok(session.Dispatch(saxpy, {3}, args));
  Ok(Ok(session.Dispatch(saxpy, {3}, args)).Wait());
  CHECK(std::ranges::equal(y.elements<float>(), std::array{4, 8, 12}));

  Capture capture = Ok(session.BeginCapture());
  Ok(session.Dispatch(saxpy, {3}, args));
  const Graph step = Ok(capture.End());
  for (const float value : {10.0F, 100.0F}) {
    std::ranges::fill(x.elements<float>(), value);
    const Ticket ticket = Ok(step.Launch());
    while (!Ok(ticket.Done())) std::this_thread::yield();
  }
  CHECK(std::ranges::equal(y.elements<float>(), std::array{224, 228, 232}));
}

TEST_CASE("the part of a host buffer that work does not use stays the client's") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBufferFrom(std::array{1.0F}));
  const HostBuffer halves = Ok(session.CreateHostBuffer(8));
  const Event event = Ok(session.CreateEvent());
  Capture capture = Ok(session.BeginCapture());
  Ok(session.Dispatch(saxpy, {1}, {{"a", 2.0}, {"n", 1}, {"x", x}, {"y", halves.Slice(0, 4)}},
                      {.label = "add"}));
  Ok(session.RecordEvent(event));
  const Graph step = Ok(capture.End());

  Ok(step.Launch());
  halves.elements<float>()[1] = 10;
  Ok(event.Wait());
  CHECK(std::ranges::equal(halves.elements<float>(), std::array{2, 10}));
  Ok(step.LaunchWith({{.step = "add", .args = {{"y", halves.Slice(4)}}}}));
  halves.elements<float>()[0] = 20;
  Ok(event.Wait());
  CHECK(std::ranges::equal(halves.elements<float>(), std::array{20, 12}));
}

TEST_CASE("transfers with host buffers wait their turn, and hold up nobody") {
  ON_EVERY_ADAPTER(session);
  const HostBuffer first = Ok(session.CreateHostBuffer(8));
  const HostBuffer second = Ok(session.CreateHostBuffer(8));
  const Buffer device = Ok(session.CreateBufferFrom(std::array{1U, 2U}));
  const Blocker blocker(session);
  blocker.Start();
  Ok(session.Fill(first, 3));
  Ok(first.Write(std::array{4U}));
  Ok(session.Copy(first, second));
  const Download download = Ok(device.StartDownload());
  CHECK(!Ok(download.Done()));
  CHECK(second.elements<uint32_t>()[0] == 0);
  blocker.Finish();
  CHECK(Same(second.elements<uint32_t>(), std::array{4U, 3U}));
  CHECK(Same(Ok(download.Wait()).elements<uint32_t>(), std::array{1U, 2U}));
}

TEST_CASE("a download has what the buffer held at its place on the stream") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::vector<uint32_t> words = RandomWords(600'000, 2);
  const Buffer buffer = Ok(session.CreateBufferFrom(words, "data"));
  const Download whole = Ok(buffer.StartDownload());
  const Download part = Ok(buffer.StartDownload({.offset = 8}, 4));
  Ok(session.Fill(buffer, 0));
  CHECK(Same(Ok(part.Wait()).elements<uint32_t>(), std::array{words[2]}));
  CHECK(Same(Ok(whole.Wait()).elements<uint32_t>(), words));
  CheckFails(buffer.StartDownload({.offset = 8}, words.size() * 4), kOutOfRange, {"'data'"});
}

TEST_CASE("any number and size of staging buffers moves the same bytes, from several threads") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  const StagingOptions staging = GENERATE(StagingOptions{0, 4096}, StagingOptions{1, 100'000},
                                          StagingOptions{5, 65'536}, StagingOptions{});
  CAPTURE(target.adapter, staging.buffers);
  const Session session =
      Ok(Connect({.address = Daemon().address(), .adapter = target.adapter, .staging = staging}));
  std::array<bool, 3> matched = {};
  {
    std::vector<std::jthread> threads;
    for (uint32_t i = 0; i < matched.size(); ++i) {
      const std::vector<uint32_t> words = RandomWords(2'500'001 >> i, i);
      const Buffer buffer = Ok(session.CreateBuffer((words.size() + 1) * 4));
      threads.emplace_back([=, &matched, stream = Ok(session.CreateStream())] {
        std::vector<uint32_t> read(words.size());
        const TransferOptions options = {.offset = 3, .stream = stream};
        matched[i] = buffer.Write(words, options).ok() &&
                     buffer.ReadBytes(std::as_writable_bytes(std::span(read)), options).ok() &&
                     read == words;
      });
    }
  }
  CHECK(matched == std::array{true, true, true});
  const uint64_t pinned = Ok(session.GetStatistics()).host_used_bytes;
  CHECK(pinned <= staging.buffers * RoundUp(staging.buffer_bytes, 256));
  CHECK((pinned == 0) == (staging.buffers == 0));
}

TEST_CASE("a large write leaves an earlier failure for the next read") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::vector<uint32_t> words = RandomWords(10 << 20, 3);
  const Buffer buffer = Ok(session.CreateBuffer(words.size() * 4));
  const Buffer small = Ok(session.CreateBuffer(4));
  Ok(session.Dispatch(Ok(Compile(session, kSaxpy)), {2},
                      {{"a", 1.0}, {"n", 2}, {"x", small}, {"y", small}}));
  Ok(buffer.Write(words));
  CheckFails(buffer.Read<uint32_t>(), kOutOfRange, {"saxpy"});
  CHECK(Same(Ok(buffer.Read<uint32_t>()), words));
}

TEST_CASE("a view is the buffer's own memory, and outlives its buffer, worker and session") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  const bool read_remotely = GENERATE(false, true);
  CAPTURE(target.adapter, read_remotely);
  Session session = Open(target);
  const Session reader = Open({target.adapter, read_remotely});
  const Buffer neighbour = Ok(session.CreateBuffer(1000));
  std::optional<Buffer> buffer = Ok(session.CreateBufferFrom(std::array{1U, 2U}));
  const View view = Ok(buffer->Export());
  CHECK(view.gpu().has_value() == !session.adapter().buffers_on_host);
  CHECK(WordsIn(view, reader) == std::vector{1U, 2U});

  KillWorker(session);
  Ok(Ok(session.Fill(*buffer, 3)).Wait());
  CHECK(WordsIn(view, reader) == std::vector{3U, 3U});

  buffer.reset();
  const Buffer successor = Ok(session.CreateBufferFrom(std::array{8U, 9U}));
  Ok(session.Wait());
  Ok(session.Close());
  CHECK(WordsIn(view, reader) == std::vector{3U, 3U});
}

TEST_CASE("several writes from a GPU are made in order, or none is") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Session local = Open({target.adapter});
  const View view = Ok(Ok(local.CreateBufferFrom(std::array{1U, 2U, 3U})).Export());
  if (!view.gpu()) SKIP("with buffers_on_host, there is no GPU to write from");
  const auto words = [&](size_t first, size_t count) {
    return GpuBytes{*view.gpu(), static_cast<uint32_t*>(view.data()) + first, count * 4};
  };
  const Buffer buffer = Ok(session.CreateBuffer(20, "parts"));
  Ok(session.Fill(buffer, 9));
  Ok(buffer.WriteFromGpu(std::vector<GpuWrite>{
      {words(0, 2), 12}, {words(0, 0), 20}, {words(1, 2), 0}, {words(2, 1), 12}}));
  CHECK(Ok(buffer.Read<uint32_t>()) == std::vector{2U, 3U, 9U, 3U, 2U});
  CheckFails(buffer.WriteFromGpu(std::vector<GpuWrite>{{words(0, 1), 8}, {words(0, 2), 16}}),
             kOutOfRange, {"'parts'"});
  CHECK(Ok(buffer.Read<uint32_t>()) == std::vector{2U, 3U, 9U, 3U, 2U});
}

TEST_CASE("a GPU's stream waits in place of the caller, until the work ends in any way") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  const std::string_view ending = GENERATE("done", "killed", "closed");
  CAPTURE(target.adapter, ending);
  Session session = Open(target);
  const Session reader = Open({"cpu"});
  const Buffer buffer = Ok(session.CreateBufferFrom(std::array{1U}));
  const View view = Ok(buffer.Export());
  if (!view.gpu()) SKIP("with buffers_on_host, a view has no stream");
  const auto worker = static_cast<pid_t>(ListingOf(session).worker_process);
  const uint32_t restarts = ListingOf(session).restarts;
  REQUIRE(kill(worker, SIGSTOP) == 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Ok(session.Fill(buffer, 2));
  Ok(session.HoldGpuStream(nullptr));  // It could not return if it waited for the worker.

  std::atomic<bool> ended = false;
  std::jthread ender([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // For a read that does not wait.
    ended = true;
    if (ending == "closed") return session.Abort();
    kill(worker, ending == "done" ? SIGCONT : SIGKILL);
  });
  const std::vector<uint32_t> seen = WordsIn(view, reader);
  CHECK(ended);
  ender.join();
  if (ending == "done") CHECK(seen == std::vector{2U});
  if (ending == "closed") kill(worker, SIGCONT);
  while (ending == "killed" && ListingOf(session).restarts == restarts) std::this_thread::yield();
}

TEST_CASE("a GPU's stream is let go when the work that it waits for is lost") {
  ON_EVERY_ADAPTER(session);
  const Session reader = Open({"cpu"});
  const View view = Ok(Ok(session.CreateBufferFrom(std::array{1U})).Export());
  if (!view.gpu()) SKIP("with buffers_on_host, a view has no stream");
  const Blocker blocker(session);
  blocker.Start();
  Ok(session.HoldGpuStream(nullptr));
  KillWorker(session);
  CHECK(WordsIn(view, reader) == std::vector{1U});
  CheckFails(session.HoldGpuStream(nullptr), kAborted, {"resumed", "SIGKILL"});
  Ok(session.Resume());
  Ok(session.HoldGpuStream(nullptr));
  Ok(session.Wait());
}

TEST_CASE("a failure that only a GPU's stream waited for is raised once") {
  ON_EVERY_ADAPTER(session);
  const std::string_view raiser = GENERATE("fill", "write", "hold", "session", "ticket");
  CAPTURE(raiser);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBuffer(4));
  const View view = Ok(x.Export());
  const Ticket ticket = Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", x}}));
  absl::Status status = session.HoldGpuStream(nullptr);
  CHECK(status.ok() == view.gpu().has_value());
  if (status.ok()) {
    WordsIn(view, Open({"cpu"}));  // Which follows the stream's wait.
    if (raiser == "fill") status = session.Fill(x, 0).status();
    if (raiser == "write") status = x.Write(std::array{0});
    if (raiser == "hold") status = session.HoldGpuStream(nullptr);
    if (raiser == "session") status = session.Wait();
    if (raiser == "ticket") status = ticket.Wait().status();
  }
  CheckFails(status, kOutOfRange, {"saxpy"});
  Ok(session.HoldGpuStream(nullptr));
  Ok(session.Wait());
}

TEST_CASE("a buffer goes back to its pool with its last view") {
  ON_EVERY_ADAPTER(session);
  std::optional<View> view = Ok(Ok(session.CreateBuffer(1 << 20)).Export());
  CHECK(Ok(session.GetStatistics()).used_bytes == 1 << 20);
  view.reset();
  CHECK(Ok(session.GetStatistics()).used_bytes == 0);
}

TEST_CASE("device memory is not shared over gRPC") {
  const Session session = Open({"cpu", /*remote=*/true});
  CheckFails(Ok(session.CreateBuffer(4, "x")).Export(), kFailedPrecondition, {"'x'", "gRPC"});
}

TEST_CASE("host buffers and staging outlive their worker") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::vector<uint32_t> words = RandomWords(100'000, 4);
  const Buffer device = Ok(session.CreateBufferFrom(words));
  const HostBuffer host = Ok(session.CreateHostBuffer(8));
  host.elements<uint32_t>()[0] = 6;
  Ok(session.Wait());
  KillWorker(session);
  CHECK(Same(Ok(device.Read<uint32_t>()), words));
  Ok(session.Copy(host, device, {.size_bytes = 4}));
  Ok(Ok(session.Copy(device, host, {.size_bytes = 8})).Wait());
  CHECK(Same(host.elements<uint32_t>(), std::array{6U, words[1]}));
}

TEST_CASE("a remote download that its worker's death cuts short is not taken for whole") {
  const Session session = Open({"cpu", /*remote=*/true});
  const std::vector<uint32_t> words = RandomWords(12 << 20, 5);
  const Buffer buffer = Ok(session.CreateBufferFrom(words));
  Ok(session.Wait());
  const pid_t worker = ListingOf(session).worker_process;
  const Download download = Ok(buffer.StartDownload());
  std::this_thread::sleep_for(std::chrono::milliseconds(GENERATE(0, 20, 60)));
  REQUIRE(kill(worker, SIGKILL) == 0);
  const absl::StatusOr<HostBuffer> result = download.Wait();
  CHECK(
      (result.ok() ? Same(result->elements<uint32_t>(), words) : absl::IsAborted(result.status())));
  while (ListingOf(session).worker_process == static_cast<uint32_t>(worker))
    std::this_thread::yield();
}

TEST_CASE("what an interrupted call made is released") {
  bool interrupting = false;
  const Session session = Ok(Connect({
      .address = Daemon().address(),
      .adapter = "cpu",
      .check_interrupt =
          [&] { return interrupting ? absl::CancelledError("^C") : absl::OkStatus(); },
  }));
  const pid_t worker = ListingOf(session).worker_process;
  Ok(session.Wait());
  interrupting = true;
  REQUIRE(kill(worker, SIGSTOP) == 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const absl::StatusOr<Buffer> buffer = session.CreateBuffer(1 << 20);
  REQUIRE(kill(worker, SIGCONT) == 0);
  CheckFails(buffer, kCancelled, {"^C"});
  interrupting = false;
  const Buffer later = Ok(session.CreateBuffer(256));  // Its reply follows the first's.
  CHECK(Ok(session.GetStatistics()).used_bytes == 256);
}

TEST_CASE("an interrupted wait leaves the session usable, and loses no failure") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/true)));
  CAPTURE(target.adapter, target.remote);
  bool interrupting = false;
  const Session session = Ok(Connect({
      .address = target.remote ? Daemon().tcp_address() : Daemon().address(),
      .adapter = target.adapter,
      .check_interrupt =
          [&] { return interrupting ? absl::CancelledError("^C") : absl::OkStatus(); },
  }));
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer small = Ok(session.CreateBuffer(4));
  const Blocker blocker(session);
  blocker.Start();
  Ok(session.Dispatch(saxpy, {2}, {{"a", 1.0}, {"n", 2}, {"x", small}, {"y", small}}));
  interrupting = true;
  CheckFails(session.Wait(), kCancelled, {"^C"});
  interrupting = false;
  blocker.LetGo();
  CheckFails(session.Wait(), kOutOfRange, {"saxpy"});
  Ok(session.Wait());
}

}  // namespace
}  // namespace kiln::testing
