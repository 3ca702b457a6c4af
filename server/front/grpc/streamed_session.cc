#include "server/front/grpc/streamed_session.h"

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "server/front/grpc/grpc_status.h"
#include "server/front/grpc/relay.h"
#include "wire/replies.h"

namespace kiln::front {
namespace {

// The message that has the fields of both. gRPC sends `unparsed` from where it lies.
grpc::ByteBuffer Join(std::string unparsed, const v1::Reply& reply) {
  auto* kept = new std::string(std::move(unparsed));
  const auto release = [](void* text) { delete static_cast<std::string*>(text); };
  const std::array slices = {grpc::Slice(kept->data(), kept->size(), release, kept),
                             grpc::Slice(reply.SerializeAsString())};
  return {slices.data(), slices.size()};
}

// gRPC's reactions post to the loop, where all else happens; but one write starts the next, so that
// the loop can read replies meanwhile. OnDone comes last, and tasks run in order, so no task
// outlives the object.
class StreamedSession final : public SessionReactor {
 public:
  StreamedSession(EventLoop& loop, const Access& access, AdapterSet& adapters,
                  const absl::StatusOr<Caller>& caller)
      : loop_(loop), access_(access), adapters_(adapters), caller_(caller.value_or(Caller())) {
    caller.ok() ? StartRead(&request_) : End(caller.status());
  }

  void OnReadDone(bool ok) override {
    loop_.Post([this, ok] { ok ? OnRequest() : OnLastRequest(); });
  }
  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    unwritten_.pop_front();
    if (!ok) unwritten_.clear();
    const grpc::ByteBuffer* next = unwritten_.empty() ? nullptr : &unwritten_.front();
    loop_.Post([this, ok] { OnWritten(ok); });
    lock.unlock();
    if (next != nullptr) StartWrite(next);
  }
  void OnCancel() override {
    loop_.Post([this] { End(absl::CancelledError()); });
  }
  void OnDone() override {
    loop_.Post([this] { delete this; });
  }

 private:
  static constexpr size_t kMaxUnwrittenReplies = 8;

  void OnRequest() {
    if (outcome_) return;
    if (request_.id() <= last_id_ || request_.id() == kEveryRequest) {
      End(InvalidArgument("request id {} does not follow {}", request_.id(), last_id_));
      return;
    }
    last_id_ = request_.id();
    if (request_.has_share_buffer() || request_.has_open_doorbells()) {
      End(FailedPrecondition("{} needs a local client's channel",
                             request_.has_share_buffer() ? "share_buffer" : "open_doorbells"));
    } else if (relay_ != nullptr) {
      if (!request_.one_way()) unanswered_.insert(last_id_);
      relay_->Send(request_);
    } else if (const absl::Status status = Open(); !status.ok()) {
      End(status);
    }
  }

  absl::Status Open() {
    if (!request_.has_open_session())
      return InvalidArgument("the first request must be open_session");
    // The call may have begun long ago.
    if (!access_.StillAdmits(caller_))
      return absl::UnauthenticatedError("the token or certificate is no longer valid");
    KILN_ASSIGN_OR_RETURN(AdapterSet::NewSession session,
                          adapters_.OpenSession(request_.open_session(), caller_));
    // Reading on only when the ring has taken most of what came passes the worker's back-pressure
    // on.
    KILN_ASSIGN_OR_RETURN(
        relay_,
        Relay::Create(loop_, std::move(session.descriptors),
                      {.on_unparsed_reply = std::bind_front(&StreamedSession::OnReply, this),
                       .on_writable = [this] { StartRead(&request_); }}));
    v1::Reply reply;
    reply.set_id(last_id_);
    *reply.mutable_open_session() = std::move(session.response);
    OnReply(reply, /*unparsed=*/"");
    StartRead(&request_);
    return absl::OkStatus();
  }

  // A client that has no more to say still gets its answers.
  void OnLastRequest() {
    half_closed_ = true;
    if (unanswered_.empty()) End(absl::OkStatus());
  }

  void OnReply(const v1::Reply& reply, std::string unparsed) {
    if (reply.failed_through() == kEveryRequest) {
      End(FromProto(reply.error()));
      return;
    }
    unanswered_.erase(reply.id());
    unanswered_.erase(unanswered_.begin(), unanswered_.upper_bound(reply.failed_through()));
    std::unique_lock lock(mutex_);
    const grpc::ByteBuffer& queued = unwritten_.emplace_back(Join(std::move(unparsed), reply));
    const size_t unwritten = unwritten_.size();
    lock.unlock();
    if (unwritten == 1) StartWrite(&queued);
    relay_->SetPaused(unwritten >= kMaxUnwrittenReplies);
    if (half_closed_ && unanswered_.empty()) End(absl::OkStatus());
  }

  void OnWritten(bool ok) {
    FinishIfWritten();
    if (!ok) End(absl::CancelledError());
    if (relay_ != nullptr) relay_->SetPaused(false);
  }

  // The call finishes once the replies that are left have been written.
  void End(const absl::Status& outcome) {
    if (outcome_) return;
    outcome_ = outcome;
    relay_.reset();
    FinishIfWritten();
  }

  void FinishIfWritten() {
    std::unique_lock lock(mutex_);
    if (!outcome_ || !unwritten_.empty() || std::exchange(finished_, true)) return;
    lock.unlock();
    Finish(ToGrpc(*outcome_));
  }

  EventLoop& loop_;
  const Access& access_;
  AdapterSet& adapters_;
  Caller caller_;
  std::shared_ptr<Relay> relay_;
  v1::Request request_;
  uint64_t last_id_ = 0;
  std::set<uint64_t> unanswered_;
  bool half_closed_ = false;
  std::optional<absl::Status> outcome_;
  bool finished_ = false;

  std::mutex mutex_;
  // The first is being written.
  std::deque<grpc::ByteBuffer> unwritten_;
};

}  // namespace

SessionReactor* NewStreamedSession(EventLoop& loop, const Access& access, AdapterSet& adapters,
                                   const absl::StatusOr<Caller>& caller) {
  return new StreamedSession(loop, access, adapters, caller);
}

}  // namespace kiln::front
