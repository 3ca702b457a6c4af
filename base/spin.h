#pragma once

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/poll.h"

namespace kiln {

// The busy start of a wait. Waking from sleep costs tens of microseconds, and in a virtual machine
// over a hundred, so a waiter stays awake for a while if nobody else has use for its core.
class Spinner {
 public:
  // For an answer that is due at once, and for work that is on the device.
  static constexpr std::chrono::microseconds kBriefly{200};
  static constexpr std::chrono::milliseconds kWhileWorking{10};
  static constexpr std::chrono::milliseconds kLongestNap{2};
  // For work on a GPU, which leaves the cores free. After this, a nap adds a 500th at most.
  static constexpr std::chrono::seconds kWhileGpuWorks{1};

  void Restart() { *this = {}; }
  Clock::duration waited() const { return Clock::now() - start_; }
  // How long to sleep between looks at what wakes nobody. That adds little to the wait so far.
  Clock::duration nap(Clock::duration longest = kLongestNap) const {
    return std::min(waited() / 64, longest);
  }

  // Takes one turn; or returns false, once the wait has lasted `limit` or should go to sleep.
  bool Turn(Clock::duration limit) {
    // After a quick wait, the thread's next starts without yields, which would lengthen it.
    thread_local bool was_quick = false;
    const Clock::time_point now = Clock::now();
    const Clock::duration waited = now - start_;
    if (waited >= limit || (now < crowded_until_ && waited >= kBriefly)) return false;
    if (!std::exchange(turned_, true)) expects_quick_ = was_quick;
    was_quick = waited < kQuick;
    if (expects_quick_ && was_quick) {
      __builtin_ia32_pause();
      return true;
    }
    // Without this, waiters that outnumber the cores starve what they wait for.
    std::this_thread::yield();
    const Clock::duration away = Clock::now() - now;
    was_quick = waited + away < kQuick;
    if (away > kLongYield) crowded_until_ = now + (kCrowdedFor * away);
    return true;
  }

 private:
  static constexpr std::chrono::microseconds kQuick{15};
  // A yield that takes this long gave the core to a thread with work to do.
  static constexpr std::chrono::microseconds kLongYield{500};
  // That thread may soon be gone, so a wait that goes on tries again after this many times as long.
  static constexpr int kCrowdedFor = 4;

  Clock::time_point start_ = Clock::now();
  Clock::time_point crowded_until_;
  bool turned_ = false;
  bool expects_quick_ = false;
};

}  // namespace kiln
