// How what kernels print reaches their client.

#include <string>
#include <utility>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

constexpr std::string_view kSay = R"(
[shader("compute")] [numthreads(1, 1, 1)]
void say(uniform int number, uniform uint index, RWStructuredBuffer<int> word) {
  printf("number %d\n", number);
  word[index] = number;
})";

// A session that keeps what it is told.
struct Listener {
  explicit Listener(const Target& target)
      : session(Ok(Connect({.address = target.remote ? Daemon().tcp_address() : Daemon().address(),
                            .adapter = target.adapter,
                            .on_print = [this](std::string_view text) { heard += text; }}))) {}

  Ticket Say(int number, uint32_t index = 0, const SubmitOptions& options = {}) const {
    return Ok(session.Dispatch(say, {1}, {{"number", number}, {"index", index}, {"word", word}},
                               options));
  }
  std::string Take() { return std::exchange(heard, ""); }

  std::string heard;
  Session session;
  Kernel say = Ok(Compile(session, kSay));
  Buffer word = Ok(session.CreateBuffer(4));
};

TEST_CASE("the next wait or read brings what was printed, once, to its own client") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/true)));
  CAPTURE(target.adapter, target.remote);
  Listener mine(target);
  Listener theirs(target);
  theirs.Say(9);
  Ok(mine.Say(1).Wait());
  CHECK(mine.Take() == "number 1\n");

  mine.Say(2);
  Ok(Ok(mine.session.Fill(mine.word, 0)).Wait());
  CHECK(mine.Take() == "number 2\n");

  mine.Say(3);
  mine.Say(4);
  Ok(mine.word.Read<int>());
  CHECK(mine.Take() == "number 3\nnumber 4\n");

  CheckFails(mine.Say(5, /*index=*/1).Wait(), kOutOfRange);
  CHECK(mine.Take() == "number 5\n");
  Ok(theirs.session.Wait());
  CHECK(theirs.Take() == "number 9\n");
}

TEST_CASE("each launch of a graph prints its own lines") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  CAPTURE(target.adapter);
  Listener listener(target);
  Capture capture = Ok(listener.session.BeginCapture());
  listener.Say(-1);
  listener.Say(0, 0, {.label = "count"});
  const Graph graph = Ok(capture.End());
  std::string expected;
  for (int i = 0; i < 50; ++i) {
    Ok(graph.LaunchWith({{"count", {{"number", i}}}}));
    expected += Format("number -1\nnumber {}\n", i);
  }
  Ok(listener.session.Wait());
  CHECK(listener.Take() == expected);
}

}  // namespace
}  // namespace kiln::testing
