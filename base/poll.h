#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>

#include <poll.h>

namespace kiln {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNoDeadline = Deadline::max();

inline Deadline DeadlineIn(Clock::duration timeout) { return Clock::now() + timeout; }

inline uint64_t Nanoseconds(Clock::duration time) { return std::chrono::nanoseconds(time).count(); }

// Waits for poll(2)'s `events` on `fd`, or for its peer to go. Returns false at the deadline.
inline bool WaitForEvents(int fd, short events, Deadline deadline) {
  pollfd request = {.fd = fd, .events = events};
  while (true) {
    const auto left = std::max(deadline - Clock::now(), Clock::duration::zero());
    const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
    const timespec timeout = {.tv_sec = seconds.count(), .tv_nsec = (left - seconds).count()};
    const int ready = ppoll(&request, 1, &timeout, nullptr);
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

}  // namespace kiln
