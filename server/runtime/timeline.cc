#include "server/runtime/timeline.h"

#include <utility>

namespace kiln::runtime {

absl::StatusOr<std::unique_ptr<Timeline>> Timeline::Create(Device& device, int urgency) {
  KILN_ASSIGN_OR_RETURN(PinnedPool::Block word, device.timelines().Take());
  KILN_ASSIGN_OR_RETURN(const backends::StreamId stream, device.driver().CreateStream(urgency));
  return std::unique_ptr<Timeline>(new Timeline(device, stream, std::move(word)));
}

absl::Status Timeline::Issue(const backends::Operation& operation) {
  // A failed operation counts too, so that a mark follows it and tells whether the context lives.
  absl::Status status = device_.driver().Enqueue(stream_, operation);
  if (const auto* copy = std::get_if<backends::Copy>(&operation)) {
    issued_ += 2 * (copy->size_bytes / backends::kCopyPartBytes);
  }
  if (++issued_ - marked_ >= kMaxUnmarked) Mark();
  return status;
}

uint64_t Timeline::Mark() {
  if (marked_ != issued_) {
    marked_ = ++issued_;
    failure_.Update(device_.driver().Enqueue(stream_, backends::Signal{word_->address, marked_}));
  }
  return marked_;
}

absl::Status Timeline::CheckHealth() {
  // Only a stream that stands still is asked, since asking delays the driver's own work.
  const Clock::time_point now = Clock::now();
  const uint64_t point = reached();
  const bool moved = std::exchange(last_reached_, point) != point;
  if (!moved && now < next_check_) return failure_;
  if (!moved) failure_.Update(device_.driver().CheckStream(stream_));
  next_check_ = now + kCheckInterval;
  return failure_;
}

}  // namespace kiln::runtime
