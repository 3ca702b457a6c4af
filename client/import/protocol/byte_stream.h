#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/poll.h"
#include "base/status.h"

namespace kiln {

// Buffered reading, or else writing, of a stream socket that it does not own. After a failure it
// does nothing more, so that callers can look at status() once, at the end.
class ByteStream {
 public:
  ByteStream(int socket, std::function<absl::Status()> check_interrupt)
      : socket_(socket), check_interrupt_(std::move(check_interrupt)) {}

  void Read(std::span<std::byte> bytes);
  void Write(std::span<const std::byte> bytes);
  void Flush();

  const absl::Status& status() const { return status_; }

 private:
  // Calls `transfer`, which is send or recv, until it moves some bytes. Returns how many, or 0.
  size_t Transfer(short events, const std::function<ssize_t()>& transfer);

  int socket_;
  std::function<absl::Status()> check_interrupt_;
  Deadline next_check_;
  absl::Status status_;
  std::vector<std::byte> buffer_;
  // The part of it that has been received and not read.
  std::span<const std::byte> unread_;
};

}  // namespace kiln
