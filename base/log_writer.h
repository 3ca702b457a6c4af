#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/poll.h"

namespace kiln {

// Writes lines to a descriptor whose reader may stall, such as a pipe, without holding up those who
// log. While the reader keeps up, a line is out when Write returns, so a crash does not lose it.
// Thread-safe. Its thread may be stuck in a write for ever, so it is never destroyed.
class LogWriter {
 public:
  // Lines that come while many wait are left out. `describe_gap` makes a line that counts them.
  static LogWriter& Start(int fd, std::function<std::string(uint64_t lines)> describe_gap);

  void Write(std::string line);
  // Returns once all lines are out, or at the deadline.
  void Flush(Deadline deadline);

 private:
  LogWriter(int fd, std::function<std::string(uint64_t)> describe_gap)
      : fd_(fd), describe_gap_(std::move(describe_gap)) {}

  [[noreturn]] void Run();
  void Put(std::string_view line) const;

  int fd_;
  std::function<std::string(uint64_t)> describe_gap_;
  // A file has no reader to wait for, and needs no thread.
  bool is_file_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  // The first is being written.
  std::deque<std::string> waiting_;
  uint64_t waiting_bytes_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace kiln
