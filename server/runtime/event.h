// Events order streams on the host: a stream that waits for one is given no more work until another
// stream's timeline shows it reached. The device never waits, and a wait names only work that was
// submitted before it, so nothing can deadlock.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "server/runtime/timestamp.h"

namespace kiln::runtime {

class Stream;

// One record of an event. Once it is submitted it is sure to be reached, even if its work fails.
class Milestone {
 public:
  using Callback = absl::AnyInvocable<void() &&>;

  explicit Milestone(std::optional<Timestamp> timestamp) : timestamp_(std::move(timestamp)) {}

  bool reached() const { return reached_; }
  // Absent if the event is not timed, or the work before this failed to start.
  const std::optional<Timestamp>& timestamp() const { return timestamp_; }

  // Calls `callback` now, or from the Poll of its stream.
  void OnceReached(Callback callback) {
    if (reached_) return std::move(callback)();
    callbacks_.push_back(std::move(callback));
  }

 private:
  friend Stream;

  void Reach() {
    reached_ = true;
    if (skipped_) timestamp_.reset();
    for (Callback& callback : std::exchange(callbacks_, {})) std::move(callback)();
  }

  std::optional<Timestamp> timestamp_;
  // Null until its stream has come to it. Only ever compared.
  const Stream* stream_ = nullptr;
  bool skipped_ = false;
  bool reached_ = false;
  std::vector<Callback> callbacks_;
};

struct Event {
  absl::StatusOr<std::shared_ptr<Milestone>> NewMilestone(TimestampPool& timestamps) const {
    std::optional<Timestamp> timestamp;
    if (timed) {
      KILN_ASSIGN_OR_RETURN(timestamp, timestamps.Take());
    }
    return std::make_shared<Milestone>(std::move(timestamp));
  }

  std::string name;  // Such as "event 'uploaded'".
  bool timed = false;
  // Unique in its session, and the same under every worker.
  uint64_t id = 0;
  // The last record that was submitted; null if there is none.
  std::shared_ptr<Milestone> last;
};

}  // namespace kiln::runtime
