// What the benchmark's parts share. A part that fails, or computes a wrong result, ends the
// process.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <source_location>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/poll.h"
#include "base/status.h"

namespace kiln::bench {

inline void Must(const absl::Status& status,
                 std::source_location place = std::source_location::current()) {
  if (status.ok()) return;
  std::cerr << Format("kiln-bench: {} ({}:{})\n", status.message(), place.file_name(),
                      place.line());
  std::_Exit(EXIT_FAILURE);
}

template <typename T>
T Must(absl::StatusOr<T> result, std::source_location place = std::source_location::current()) {
  if (!result.ok()) Must(result.status(), place);
  return *std::move(result);
}

inline void Expect(bool right, std::string_view what,
                   std::source_location place = std::source_location::current()) {
  if (!right) Must(Internal("{} is wrong", what), place);
}

template <typename Work>
double SecondsOf(Work&& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Times, in seconds.
class Samples {
 public:
  // Runs `work` for Runs(count) times, and keeps the last `count`.
  template <typename Work>
  static Samples Of(int count, Work&& work) {
    for (int i = count; i < Runs(count); ++i) work();
    std::vector<double> seconds(count);
    for (double& sample : seconds) sample = SecondsOf(work);
    return Samples(std::move(seconds));
  }
  static int Runs(int count) { return count + (count / 10) + 1; }

  explicit Samples(std::vector<double> seconds) : seconds_(std::move(seconds)) {
    std::ranges::sort(seconds_);
  }

  double median() const { return seconds_[seconds_.size() / 2]; }
  double p99() const { return seconds_[seconds_.size() * 99 / 100]; }

 private:
  std::vector<double> seconds_;
};

struct TransferTimes {
  Samples up;
  Samples down;
};

}  // namespace kiln::bench
