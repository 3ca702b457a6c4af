// What the benchmark's parts share. A part that fails, or computes a wrong result, ends the
// process.

#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <random>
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

  void Add(const Samples& more) {
    seconds_.append_range(more.seconds_);
    std::ranges::sort(seconds_);
  }

  double median() const { return seconds_[seconds_.size() / 2]; }
  double p99() const { return seconds_[seconds_.size() * 99 / 100]; }

 private:
  std::vector<double> seconds_;
};

struct TransferTimes {
  // Sends `source` up and brings it down into `result`, with other bytes in each round.
  static TransferTimes Of(int count, std::span<std::byte> source, std::span<const std::byte> result,
                          const auto& upload, const auto& download) {
    const std::span words(reinterpret_cast<uint64_t*>(source.data()), source.size() / 8);
    std::ranges::generate(words, std::mt19937_64(1));
    std::vector<double> up;
    std::vector<double> down;
    for (int round = 0; round < Samples::Runs(count); ++round) {
      for (uint64_t& word : words) ++word;
      const std::array seconds = {SecondsOf(upload), SecondsOf(download)};
      Expect(std::memcmp(source.data(), result.data(), source.size()) == 0, "a transfer");
      if (round < Samples::Runs(count) - count) continue;
      up.push_back(seconds[0]);
      down.push_back(seconds[1]);
    }
    return {Samples(std::move(up)), Samples(std::move(down))};
  }

  Samples up;
  Samples down;
};

}  // namespace kiln::bench
