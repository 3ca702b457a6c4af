// Streams, and the work that is submitted to them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/status.h"
#include "client/cpp/handle.h"

namespace kiln {

// Runs its work in order, and does not wait for other streams.
class Stream {
 public:
  // The session's default stream.
  Stream() = default;
  explicit Stream(SharedHandle handle) : handle_(std::move(handle)) {}

  uint64_t handle() const { return handle_ ? handle_->value() : 0; }

 private:
  SharedHandle handle_;
};

struct SubmitOptions {
  Stream stream;
  // Asks for Completion::device_ns.
  bool timed = false;
};

struct Completion {
  // The device's time for the work, if it was timed.
  std::optional<uint64_t> device_ns;
};

// Submitted work. A ticket may be dropped: the work's failure is then raised by the session's next
// wait or read.
class Ticket {
 public:
  // `number` is 0 for work that was captured, which cannot be waited for.
  Ticket(std::shared_ptr<Connection> connection, uint64_t number)
      : connection_(std::move(connection)), number_(number) {}

  uint64_t number() const { return number_; }

  absl::StatusOr<Completion> Wait() const;
  // Does not wait.
  absl::StatusOr<bool> Done() const;

 private:
  std::shared_ptr<Connection> connection_;
  uint64_t number_;
};

}  // namespace kiln
