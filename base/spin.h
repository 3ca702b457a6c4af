#pragma once

#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/poll.h"

namespace kiln {

inline std::chrono::microseconds Knob(const char* n, int d) {
  const char* v = getenv(n);
  return std::chrono::microseconds(v ? atoi(v) : d);
}

// The busy start of a wait. Waking from sleep costs tens of microseconds, and in a virtual machine
// over a hundred, so a waiter stays awake for a while if nobody else has use for its core.
class Spinner {
 public:
  // For an answer that is due at once, and for work that is on the device.
  static constexpr std::chrono::microseconds kBriefly{200};
  static inline const std::chrono::microseconds kWhileWorking = Knob("X_SPIN", 10'000);

  void Restart() { *this = {}; }
  Clock::duration waited() const { return Clock::now() - start_; }

  // Takes one turn; or returns false, once the wait has lasted `limit` or should go to sleep.
  bool Turn(Clock::duration limit) {
    const Clock::time_point now = Clock::now();
    if (now - start_ >= (crowded_ ? std::min<Clock::duration>(limit, kBriefly) : limit))
      return false;
    static const auto kPause = Knob("X_PAUSE", 0);
    static const auto kLongYield = Knob("X_CROWD", 500);
    if (now - start_ < kPause) {
      __builtin_ia32_pause();
      return true;
    }
    // Without this, waiters that outnumber the cores starve what they wait for.
    std::this_thread::yield();
    crowded_ |= Clock::now() - now > kLongYield;
    return true;
  }

 private:
  Clock::time_point start_ = Clock::now();
  bool crowded_ = false;
};

}  // namespace kiln
