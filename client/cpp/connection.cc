#include "client/cpp/connection.h"

#include <chrono>
#include <utility>

#include <absl/debugging/leak_check.h>
#include <utf8_validity.h>

#include "client/cpp/frame_claim.h"
#include "proto/replies.h"
#include "proto/wire_limits.h"

namespace kiln {
namespace {

// How often a sender that finds no room stops to read.
constexpr std::chrono::milliseconds kFlushSlice(1);
// Bounds each wait, since deadlines too far off overflow the system's.
constexpr std::chrono::seconds kWaitSlice(1);

}  // namespace

Connection::~Connection() {
  // Closing would wait for gRPC's threads, which a forked child does not have.
  if (!CheckNotForked().ok()) absl::IgnoreLeak(opened_.transport.release());
}

absl::Status Connection::CheckNotForked() const {
  if (getpid() == owner_) return absl::OkStatus();
  return FailedPrecondition("the session belongs to process {}: connect again after a fork",
                            owner_);
}

absl::StatusOr<uint64_t> Connection::Send(v1::Request request) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  const std::scoped_lock sending(send_mutex_);
  const uint64_t id = ++last_id_;
  request.set_id(id);
  if (const size_t size = request.ByteSizeLong(); size > kMaxMessageBytes) {
    return ResourceExhausted("a request of {} bytes exceeds the limit of {}", size,
                             kMaxMessageBytes);
  }
  KILN_RETURN_IF_ERROR(Flush());  // Only the opening request can be left.
  {
    const std::scoped_lock lock(mutex_);
    KILN_RETURN_IF_ERROR(ended_);
    if (!request.one_way()) replies_[id];
  }
  opened_.transport->Send(std::move(request));
  KILN_RETURN_IF_ERROR(Flush());
  return id;
}

absl::Status Connection::Flush() {
  while (!opened_.transport->Flush(DeadlineIn(kFlushSlice))) {
    // The worker may be waiting for its replies to be read, or may be gone.
    std::unique_lock lock(mutex_);
    ReadOrWait(lock, Clock::now());
    KILN_RETURN_IF_ERROR(ended_);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Reply> Connection::Await(uint64_t id) {
  std::unique_lock lock(mutex_);
  std::optional<v1::Reply>& slot = replies_.at(id);
  while (!slot) ReadOrWait(lock, DeadlineIn(kWaitSlice));
  v1::Reply reply = *std::move(slot);
  replies_.erase(id);
  if (reply.has_error()) return FromProto(reply.error());
  return reply;
}

void Connection::Abandon(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  replies_.erase(id);
}

absl::StatusOr<v1::Reply> Connection::Call(v1::Request request) {
  KILN_ASSIGN_OR_RETURN(const uint64_t id, Send(std::move(request)));
  return Await(id);
}

void Connection::ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  if (std::exchange(reading_, true)) {
    delivered_.wait_until(lock, deadline);
    return;
  }
  lock.unlock();
  std::optional<v1::Reply> reply = opened_.transport->Receive(deadline);
  lock.lock();
  reading_ = false;
  if (reply) Deliver(*std::move(reply));
  delivered_.notify_all();
}

void Connection::Deliver(v1::Reply reply) {
  if (reply.failed_through() == kEveryRequest) ended_.Update(FromProto(reply.error()));
  for (auto& [id, slot] : replies_) {
    if (id > reply.failed_through()) break;
    if (!slot) slot = reply;
  }
  if (const auto found = replies_.find(reply.id()); found != replies_.end()) {
    found->second = std::move(reply);
  }
}

absl::StatusOr<Ticket> Connection::Submit(v1::Command command, const SubmitOptions& options,
                                          const Graph::Claims& claims) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = recordings_.find(std::this_thread::get_id());
        found != recordings_.end()) {
      if (options.timed || options.stream.handle() != 0) {
        return InvalidArgument(
            "a captured command has no stream or timing of its own: give them to "
            "the graph's launch");
      }
      *found->second.request.add_commands() = std::move(command);
      found->second.claims.append_range(claims);
      return Ticket(shared_from_this(), 0);
    }
  }
  v1::Request request;
  request.set_one_way(true);
  request.mutable_submit()->set_stream(options.stream.handle());
  request.mutable_submit()->set_timed(options.timed);
  *request.mutable_submit()->add_commands() = std::move(command);
  KILN_ASSIGN_OR_RETURN(const uint64_t id, Send(std::move(request)));
  Ticket ticket(shared_from_this(), id);
  for (const auto& claim : claims) claim->MakeCurrent(ticket, options.stream);
  return ticket;
}

absl::StatusOr<v1::WaitResponse> Connection::Wait(uint64_t ticket, bool poll) {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("a wait"));
  v1::Request request;
  request.mutable_wait()->set_ticket(ticket);
  request.mutable_wait()->set_poll(poll);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, Call(std::move(request)));
  return reply.wait();
}

void Connection::Release(uint64_t handle) {
  if (!CheckNotForked().ok()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (!recordings_.empty()) {
      const auto held = std::make_shared<const Handle>(shared_from_this(), handle);
      for (auto& [thread, recording] : recordings_) recording.dropped_handles.push_back(held);
      return;
    }
  }
  v1::Request request;
  request.set_one_way(true);
  request.mutable_release()->set_handle(handle);
  Send(std::move(request)).IgnoreError();  // A session that has ended has released everything.
}

absl::Status Connection::BeginCapture() {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("another capture"));
  const std::scoped_lock lock(mutex_);
  recordings_[std::this_thread::get_id()];
  return absl::OkStatus();
}

Connection::Recording Connection::EndCapture(std::thread::id thread) {
  const std::scoped_lock lock(mutex_);
  return std::move(recordings_.extract(thread).mapped());
}

absl::Status Connection::CheckNotCapturing(std::string_view action) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  const std::scoped_lock lock(mutex_);
  if (!recordings_.contains(std::this_thread::get_id())) return absl::OkStatus();
  return FailedPrecondition("{} cannot be part of a graph: end the capture first", action);
}

void Connection::Close() {
  if (!CheckNotForked().ok()) return;
  {
    const std::scoped_lock lock(mutex_);
    Deliver(FailureThrough(kEveryRequest, FailedPrecondition("the session is closed")));
  }
  delivered_.notify_all();
  opened_.transport->Close();
}

absl::Status CheckText(std::string_view what, std::string_view text) {
  const size_t valid_bytes = utf8_range::SpanStructurallyValid(text);
  if (valid_bytes == text.size()) return absl::OkStatus();
  return InvalidArgument("{} is not UTF-8: see byte {}", what, valid_bytes);
}

Handle::~Handle() { connection_->Release(value_); }

}  // namespace kiln
