// Streams, and the work that is submitted to them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/handle.h"

namespace kiln {

// Runs its work in order, and waits for other streams only where an Event says so.
class Stream {
 public:
  // The session's default stream.
  Stream() = default;
  explicit Stream(SharedHandle handle) : handle_(std::move(handle)) {}

  // Not for users: the one on which new objects get their first contents.
  static Stream ForSetup();

  uint64_t handle() const { return handle_ ? handle_->value() : built_in_; }

 private:
  SharedHandle handle_;
  uint64_t built_in_ = 0;
};

struct SubmitOptions {
  Stream stream;
  // Asks for the times in Completion.
  bool timed = false;
  // What errors, timings and a graph's changes call the command.
  std::string label;
  // Not for users: the command is the last part of a write, which Session::Resume sends again.
  bool completes_write = false;
};

struct StepTime {
  std::string label;
  uint64_t device_ns = 0;
};

struct Completion {
  // The device's time for the work, if it was timed.
  std::optional<uint64_t> device_ns;
  // With it, the time of each command that has a label, in the order in which they were made.
  std::vector<StepTime> steps;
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
