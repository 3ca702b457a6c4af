#include "client/cpp/stream_holds.h"

#include <mutex>
#include <shared_mutex>
#include <utility>

namespace kiln {

struct StreamHolds::Shared {
  // Runs on a thread of the driver's, where the client's own interrupt check has no place.
  void AwaitReply(uint64_t id) {
    const std::shared_lock using_link(mutex);
    const Link::InterruptOverride never(absl::OkStatus);
    if (link != nullptr) link->AwaitArrival(id).IgnoreError();
  }

  Link* link = nullptr;
  std::shared_mutex mutex;
};

StreamHolds::StreamHolds(Link& link) : shared_(std::make_shared<Shared>(&link)) {}

StreamHolds::~StreamHolds() {
  if (!shared_->link->CheckNotForked().ok()) return;
  const std::scoped_lock lock(shared_->mutex);
  shared_->link = nullptr;
}

absl::Status StreamHolds::Add(const backends::ClientGpu& gpu, void* stream) {
  Link& link = *shared_->link;
  KILN_RETURN_IF_ERROR(link.CheckNotAborted());
  v1::Request request;
  request.mutable_wait();
  KILN_ASSIGN_OR_RETURN(const uint64_t id, link.Send(std::move(request)));
  link.Abandon(id);
  return gpu.HoldStream(stream, [shared = shared_, id] { shared->AwaitReply(id); });
}

}  // namespace kiln
