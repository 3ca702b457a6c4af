#pragma once

#include <chrono>
#include <thread>

#include "base/poll.h"

namespace kiln {

// One turn of a busy wait that has lasted `waited` so far.
inline void Spin(Clock::duration waited) {
  // A yield is a system call, which can cost as much as a small kernel. But without it, waiters
  // that outnumber the cores starve what they wait for.
  constexpr std::chrono::microseconds kWithoutYielding(15);
  constexpr unsigned kFewCores = 4;
  static const bool kHasCoresToSpare = std::thread::hardware_concurrency() > kFewCores;
  if (kHasCoresToSpare && waited < kWithoutYielding) {
    __builtin_ia32_pause();
  } else {
    std::this_thread::yield();
  }
}

}  // namespace kiln
