#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/poll.h"

namespace kiln::worker {

// Decides how long an executor that has nothing to do stays awake for the next request. Waking
// costs that request tens of microseconds, which matters only to a client that asks often.
class IdleSpin {
 public:
  explicit IdleSpin(std::optional<std::chrono::microseconds> fixed) : fixed_(fixed) {}

  // Call it for each session that has been active in a round.
  void NoteActive(uint64_t session) {
    has_switched_ |= std::exchange(last_session_, session) != session;
  }
  // Call it after each round in which any was.
  void NoteRound(Clock::time_point now) {
    if (const Clock::duration gap = now - std::exchange(last_round_, now); gap > kLeast)
      last_gap_ = gap;
    if (std::exchange(has_switched_, false)) crowded_until_ = now + kCrowdMemory;
  }

  Clock::duration limit() const {
    if (fixed_) return *fixed_;
    if (last_round_ < crowded_until_) return kInCrowd;
    return last_gap_ < kWorthwhileGap ? kWorthwhileGap : kLeast;
  }

 private:
  // Outlasts the gap between the calls of one step.
  static constexpr std::chrono::microseconds kLeast{150};
  static constexpr std::chrono::microseconds kWorthwhileGap{2000};
  // An executor that sleeps between several clients' steps wakes late, and on a core that they have
  // taken: 32 of them then make 40% fewer steps.
  static constexpr std::chrono::milliseconds kInCrowd{5};
  static constexpr std::chrono::milliseconds kCrowdMemory{20};

  std::optional<std::chrono::microseconds> fixed_;
  uint64_t last_session_ = 0;
  bool has_switched_ = false;
  Clock::time_point last_round_;
  Clock::time_point crowded_until_;
  Clock::duration last_gap_ = {};
};

}  // namespace kiln::worker
