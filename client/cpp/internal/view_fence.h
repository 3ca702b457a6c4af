#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backends/client/client_gpu.h"

namespace kiln {

// Keeps a session's work behind what this process has queued on views of its buffers. The two are
// in different contexts, so only the host can order them. Thread-safe.
class ViewFence {
 public:
  void NoteViewMade(const backends::ClientGpu& gpu) {
    gpu_ = &gpu;
    ++made_;
  }
  // Kernels that were queued on a view may outlast it.
  void NoteViewDropped() { ++dropped_; }

  // Where views may be in use; null if none is.
  const backends::ClientGpu* viewing_gpu() const {
    return made_ == cleared_ ? nullptr : gpu_.load();
  }

  // Whether this thread is within a BesideGpuWork.
  static inline thread_local bool is_bypassed = false;

  // Costs nothing unless a view may be in use.
  absl::Status Wait() {
    const uint64_t dropped = dropped_;
    const backends::ClientGpu* gpu = viewing_gpu();
    if (gpu == nullptr) return absl::OkStatus();
    if (is_bypassed) return FailedPrecondition("this thread is not to wait for its GPU now");
    KILN_RETURN_IF_ERROR(gpu->Synchronize());
    std::vector<std::shared_ptr<const void>> held;
    const std::scoped_lock lock(mutex_);
    cleared_ = std::max(cleared_.load(), dropped);
    held.swap(held_);
    return absl::OkStatus();
  }

  // Holds what cannot be let go until a Wait succeeds, or the session is closed.
  void Hold(std::shared_ptr<const void> object) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) held_.push_back(std::move(object));
  }
  void Close() {
    std::vector<std::shared_ptr<const void>> held;
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    held.swap(held_);
  }

 private:
  std::atomic<const backends::ClientGpu*> gpu_ = nullptr;
  // Counts of views. One is cleared when a wait follows its drop.
  std::atomic<uint64_t> made_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  std::atomic<uint64_t> cleared_ = 0;
  std::mutex mutex_;
  bool closed_ = false;
  std::vector<std::shared_ptr<const void>> held_;
};

}  // namespace kiln
