#include "client/cpp/internal/stream_holds.h"

#include <map>
#include <mutex>
#include <utility>

#include "client/cpp/transport/transfer.h"
#include "proto/wire_limits.h"
#include "wire/replies.h"

namespace kiln {
namespace {

// The ticket of each buffer's last frame.
using DrawnOutputs = std::map<uint64_t, uint64_t>;

// The setup stream takes calls that are answered, even while the session waits to be resumed.
absl::Status SetEveryBit(Link& link, uint64_t buffer) {
  v1::Request request;
  request.mutable_submit()->set_stream(kSetupStream);
  v1::Command::Fill& fill = *request.mutable_submit()->add_commands()->mutable_fill();
  fill.set_buffer(buffer);
  fill.set_pattern(UINT32_MAX);
  KILN_RETURN_IF_ERROR(link.Call(std::move(request)).status());
  KILN_ASSIGN_OR_RETURN(const uint64_t read, RequestChunk(link, {buffer, 0, kSetupStream}, 0,
                                                          /*keep_failures=*/true));
  return ReceiveChunk(link, read, {});
}

}  // namespace

class StreamHolds::Shared {
 public:
  explicit Shared(Link& link) : link_(&link) {}

  void NoteDrawn(Output output) {
    const std::scoped_lock lock(mutex_);
    drawn_[output.buffer] = output.ticket;
  }

  void NoteSucceeded(uint64_t ticket) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(drawn_, [&](const auto& output) { return output.second <= ticket; });
  }

  // Sends the wait that a hold ends with, and returns its id.
  absl::StatusOr<uint64_t> Begin(Link& link) {
    v1::Request request;
    request.mutable_wait();
    KILN_ASSIGN_OR_RETURN(const uint64_t id, link.Send(std::move(request)));
    const auto reply = std::make_shared<v1::Reply>();
    link.Abandon(id, reply);
    const std::scoped_lock lock(mutex_);
    waits_[id] = {reply, std::exchange(drawn_, {})};
    return id;
  }

  // Runs on the doorbells' thread. A failure is the answer to only the first wait that covers
  // it, so this ends the earlier ones too.
  void End(uint64_t id) {
    const std::scoped_lock using_link(link_mutex_);
    const Link::Unattended unattended;
    while (link_ != nullptr) {
      std::unique_lock lock(mutex_);
      if (waits_.empty() || waits_.begin()->first > id) return;
      const auto wait = waits_.extract(waits_.begin());
      lock.unlock();
      link_->AwaitArrival(wait.key()).IgnoreError();
      if (wait.mapped().reply->has_error()) Spoil(wait.mapped().outputs, *wait.mapped().reply);
    }
  }

  void ForgetLink() {
    const std::scoped_lock using_link(link_mutex_);
    link_ = nullptr;
  }

 private:
  struct Wait {
    std::shared_ptr<const v1::Reply> reply;
    DrawnOutputs outputs;
  };

  void Spoil(const DrawnOutputs& outputs, const v1::Reply& reply) {
    for (const auto& [buffer, ticket] : outputs) {
      // A worker may die with the wait open, and no work left to lose.
      if (IsLostCall(reply) && link_->CheckNotAborted().ok() &&
          link_->lost_tickets().CheckNotAmong(ticket).ok()) {
        continue;
      }
      link_->lost_tickets().Add(ticket, ticket, FromProto(reply.error()));
      while (absl::IsAborted(SetEveryBit(*link_, buffer))) {
      }
    }
  }

  std::mutex link_mutex_;
  Link* link_;

  std::mutex mutex_;
  DrawnOutputs drawn_;
  // By the id of their request.
  std::map<uint64_t, Wait> waits_;
};

StreamHolds::StreamHolds(Link& link, Doorbells& doorbells)
    : link_(link), doorbells_(doorbells), shared_(std::make_shared<Shared>(link)) {}

StreamHolds::~StreamHolds() {
  if (link_.CheckNotForked().ok()) shared_->ForgetLink();
}

void StreamHolds::NoteDrawn(Output output) { shared_->NoteDrawn(output); }

void StreamHolds::NoteSucceeded(uint64_t ticket) { shared_->NoteSucceeded(ticket); }

absl::Status StreamHolds::Add(const backends::ClientGpu& gpu, void* stream) {
  // A render has often just held the same stream.
  const std::pair held(stream, link_.last_ticket());
  if (const std::scoped_lock lock(mutex_); last_held_ == held) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const uint64_t id, shared_->Begin(link_));
  held_ = true;
  KILN_RETURN_IF_ERROR(doorbells_.Hold(gpu, stream, [shared = shared_, id] { shared->End(id); }));
  const std::scoped_lock lock(mutex_);
  last_held_ = held;
  return absl::OkStatus();
}

absl::Status StreamHolds::TakeFailure() {
  return held_ && held_.exchange(false) ? link_.TakeKeptFailure() : absl::OkStatus();
}

}  // namespace kiln
