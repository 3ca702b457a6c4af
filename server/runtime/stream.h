#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "server/runtime/command_list.h"
#include "server/runtime/device.h"
#include "server/runtime/timeline.h"

namespace kiln::runtime {

// How a submission ended.
struct Outcome {
  absl::Status status;
  std::optional<uint64_t> device_ns;  // If it was timed.
};

// Runs command lists in order. It takes any amount of work at once, and feeds the driver only as
// much as it can take without blocking.
class Stream {
 public:
  using Callback = absl::AnyInvocable<void(Outcome) &&>;

  static absl::StatusOr<std::shared_ptr<Stream>> Create(Device& device);
  // The stream must be idle.
  ~Stream();

  // A later Poll calls `done`, once the list has run and been destroyed. After a command fails to
  // start, the rest of its list is skipped.
  void Submit(CommandList list, bool timed, Callback done);

  // Moves the work along, and returns whether any finished. An error means that the context is
  // lost.
  absl::StatusOr<bool> Poll();

  // Skips all that the driver has not been given. Those lists end as CANCELLED.
  void Cancel();

  bool idle() const { return submissions_.empty(); }
  // The sum of the unfinished lists' weights.
  uint64_t weight_bytes() const { return weight_bytes_; }

 private:
  static constexpr size_t kMaxStagedBlocks = 8;

  struct Timer {
    backends::TimestampId start;
    backends::TimestampId end;
  };

  struct Submission {
    CommandList list;
    Callback done;
    std::optional<Timer> timer;
    absl::Status status;
    // Where it ends on the timeline, once it is all issued.
    uint64_t end_point = 0;
  };

  // A part of a transfer that the device is copying.
  struct Staged {
    PinnedPool::Block block;
    std::span<std::byte> destination;  // Empty for an upload.
    uint64_t end_point = 0;
  };

  // How far the first submission that is not all issued has come.
  struct Cursor {
    bool started = false;
    size_t command = 0;
    uint64_t transferred_bytes = 0;
  };

  Stream(Device& device, std::unique_ptr<Timeline> timeline)
      : device_(device), timeline_(std::move(timeline)) {}

  absl::StatusOr<Timer> TakeTimer();
  void IssueWhatFits();
  // Returns whether the submission is now all issued.
  bool Issue(Submission& submission);
  absl::Status IssueNextBlock(const CommandList::Command& transfer);
  Outcome Conclude(Submission submission);

  Device& device_;
  std::unique_ptr<Timeline> timeline_;
  std::deque<Submission> submissions_;
  size_t issued_submissions_ = 0;
  Cursor cursor_;
  std::deque<Staged> staged_;
  std::vector<Timer> free_timers_;
  uint64_t weight_bytes_ = 0;
};

}  // namespace kiln::runtime
