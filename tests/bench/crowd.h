// Many processes that step at once.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/bench/child.h"
#include "tests/bench/measure.h"

namespace kiln::bench {

// Runs `count` children that call StepInCrowd, and returns the steps a second of each.
inline std::vector<double> RunCrowd(int count, const std::vector<std::string>& role,
                                    double seconds) {
  std::vector<Child> children;
  children.reserve(count);
  for (int i = 0; i < count; ++i) children.push_back(Child::InRole(role));
  for (const Child& child : children) child.numbers.Receive();
  // The monotonic clock is the same in every process. They warm up until the start.
  const double start =
      std::chrono::duration<double>(Clock::now().time_since_epoch()).count() + (seconds / 4);
  for (const Child& child : children) {
    child.numbers.Send(start);
    child.numbers.Send(start + seconds);
  }
  std::vector<double> rates;
  rates.reserve(count);
  for (const Child& child : children) rates.push_back(child.numbers.Receive() / seconds);
  return rates;
}

// `is_right` checks the result of all the steps, and is given their number.
template <typename Step, typename Check>
void StepInCrowd(const Numbers& parent, Step&& step, Check&& is_right) {
  const auto now = [] {
    return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
  };
  parent.Send(0);
  const double start = parent.Receive();
  const double end = parent.Receive();
  uint32_t steps = 0;
  uint32_t counted = 0;
  for (double time = now(); time < end; ++steps) {
    step();
    time = now();
    if (time >= start && time < end) ++counted;
  }
  Expect(is_right(steps), "a client's result");
  parent.Send(counted);
}

}  // namespace kiln::bench
