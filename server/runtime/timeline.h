#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "backends/driver.h"
#include "base/poll.h"
#include "server/runtime/device.h"

namespace kiln::runtime {

// A driver's stream, and how far it has come. Its points count the operations that were issued. The
// device stores the point that it has reached in host memory, so looking costs no driver call.
class Timeline {
 public:
  static absl::StatusOr<std::unique_ptr<Timeline>> Create(Device& device, int urgency = 0);
  // All that was issued must have been reached.
  ~Timeline() { device_.driver().DestroyStream(stream_); }

  // Whether another operation can be issued with no risk that the driver blocks.
  bool HasCapacity() const { return issued_ - reached() < kMaxUnfinished; }
  absl::Status Issue(const backends::Operation& operation);
  // Returns a point that is reached when all that has been issued has finished.
  uint64_t Mark();

  // Where the device stores its point.
  const std::byte* word() const { return word_->bytes.data(); }
  uint64_t reached() const { return word_->word().load(std::memory_order_acquire); }

  // Fails if points that are still to come will never be reached. Cheap enough for every poll.
  absl::Status CheckHealth();

 private:
  // CUDA blocks at 1,021.
  static constexpr uint64_t kMaxUnfinished = 256;
  static constexpr uint64_t kMaxUnmarked = 64;
  static constexpr std::chrono::milliseconds kCheckInterval{10};

  Timeline(Device& device, backends::StreamId stream, PinnedPool::Block word)
      : device_(device), stream_(stream), word_(std::move(word)) {}

  Device& device_;
  backends::StreamId stream_;
  PinnedPool::Block word_;
  uint64_t issued_ = 0;
  uint64_t marked_ = 0;
  absl::Status failure_;
  uint64_t last_reached_ = 0;
  Clock::time_point next_check_;
};

}  // namespace kiln::runtime
