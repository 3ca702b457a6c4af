#include "client/cpp/gpu_waits.h"

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <utility>

namespace kiln {

struct GpuWaits::Shared {
  // Runs on a thread of the driver's, where the client's own interrupt check has no place.
  void AwaitReply(uint64_t id) {
    const std::shared_lock using_link(mutex);
    if (ended) return;
    const Link::InterruptOverride check(
        [this] { return ended ? absl::CancelledError("the session has gone") : absl::OkStatus(); });
    link.AwaitArrival(id).IgnoreError();
  }

  // Valid for whoever holds `mutex` and then finds that `ended` is false.
  Link& link;
  std::shared_mutex mutex;
  std::atomic<bool> ended = false;
};

GpuWaits::GpuWaits(Link& link) : shared_(std::make_shared<Shared>(link)) {}

GpuWaits::~GpuWaits() {
  if (!shared_->link.CheckNotForked().ok()) return;
  shared_->ended = true;
  const std::scoped_lock after_the_last_user(shared_->mutex);
}

absl::Status GpuWaits::Add(const backends::ClientGpu& gpu, void* stream) {
  v1::Request request;
  request.mutable_wait();
  KILN_ASSIGN_OR_RETURN(const uint64_t id, shared_->link.Send(std::move(request)));
  shared_->link.Abandon(id);
  return gpu.HoldStream(stream, [shared = shared_, id] { shared->AwaitReply(id); });
}

}  // namespace kiln
