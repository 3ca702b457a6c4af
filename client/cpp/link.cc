#include "client/cpp/link.h"

#include <algorithm>
#include <chrono>

#include <absl/debugging/leak_check.h>

#include "proto/replies.h"
#include "proto/wire_limits.h"

namespace kiln {
namespace {

// How often a sender that finds no room stops to read.
constexpr std::chrono::milliseconds kFlushSlice(1);

thread_local const InterruptCheck* overriding_check = nullptr;
// The link whose sending this thread has interrupted, to run the client's check.
thread_local const Link* interrupted_sender = nullptr;

// The handles that a reply hands to the client.
std::vector<uint64_t> HandlesIn(const v1::Reply& reply) {
  std::vector<uint64_t> handles = {
      reply.create_buffer().buffer(), reply.create_kernel().kernel(),
      reply.create_stream().stream(), reply.create_graph().graph(),
      reply.create_mesh().mesh(),     reply.create_scene().scene(),
      reply.create_scene().poses(),   reply.create_camera().camera(),
      reply.create_event().event(),   reply.create_texture().texture(),
      reply.create_lidar().lidar(),   reply.create_material().material(),
  };
  // GetWorldBuffer's is left out, since each call gives the same one.
  const v1::SensorArrays& sensor =
      reply.has_create_lidar() ? reply.create_lidar().arrays() : reply.create_camera().arrays();
  for (const auto* arrays : {&sensor.outputs(), &sensor.facts(), &sensor.settings()}) {
    for (const v1::Array& array : *arrays) handles.push_back(array.buffer());
  }
  std::erase(handles, 0);
  return handles;
}

}  // namespace

Link::InterruptOverride::InterruptOverride(InterruptCheck check)
    : check_(std::move(check)), outer_(std::exchange(overriding_check, &check_)) {}

Link::InterruptOverride::~InterruptOverride() { overriding_check = outer_; }

Link::~Link() {
  // Closing would wait for gRPC's threads, which a forked child does not have.
  if (!owner_.is_this_one()) absl::IgnoreLeak(opened_.transport.release());
}

absl::Status Link::CheckNotForked() const {
  if (owner_.is_this_one()) return absl::OkStatus();
  return FailedPrecondition("the session belongs to process {}: connect again after a fork",
                            owner_.id());
}

absl::Status Link::CheckInterrupt() const {
  return overriding_check != nullptr ? (*overriding_check)() : check_interrupt_();
}

absl::StatusOr<uint64_t> Link::Send(v1::Request request) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  if (interrupted_sender == this) {
    return FailedPrecondition(
        "the session cannot be used by a handler that interrupted its sending");
  }
  // The id takes a few bytes more.
  if (const size_t size = request.ByteSizeLong() + 16; size > kMaxMessageBytes) {
    return ResourceExhausted("a request of {} bytes exceeds the limit of {}", size,
                             kMaxMessageBytes);
  }
  // Nobody would hear the worker refuse these, until the next wait.
  if (request.one_way() && (request.has_submit() || request.has_upload())) {
    KILN_RETURN_IF_ERROR(CheckNotAborted());
  }
  std::unique_lock sending(send_mutex_, std::try_to_lock);
  while (!sending && !sending.try_lock_for(kInterruptInterval)) {
    KILN_RETURN_IF_ERROR(CheckInterrupt());
  }
  do {
    KILN_RETURN_IF_ERROR(Flush());  // A release, or an interrupted sender, may have left a request.
  } while (SendNextRelease());
  const uint64_t id = ++last_id_;
  request.set_id(id);
  {
    const std::scoped_lock lock(mutex_);
    KILN_RETURN_IF_ERROR(ended_);
    if (request.report_success()) {
      // One report at a time, so that a burst of submissions is not answered one by one.
      const auto last = calls_.find(reporting_);
      request.set_report_success(last == calls_.end() || last->second.answer.has_value());
      if (request.report_success()) calls_.erase(std::exchange(reporting_, id));
    }
    if (!request.one_way() || request.report_success()) calls_[id].raises = RaisesFailures(request);
  }
  const bool one_way = request.one_way();
  opened_.transport->Send(std::move(request));
  // There is no taking it back: if this is interrupted, the rest leaves with the next request.
  absl::Status flushed = Flush();
  if (flushed.ok() || one_way) return id;
  Abandon(id);
  return flushed;
}

absl::Status Link::CheckNotAborted() {
  const uint64_t deaths = opened_.transport->worker_deaths();
  if (deaths == survived_deaths_) return absl::OkStatus();
  v1::Request request;
  request.mutable_wait()->set_poll(true);
  request.mutable_wait()->set_keep_failures(true);
  KILN_RETURN_IF_ERROR(Call(std::move(request)).status());
  survived_deaths_ = deaths;
  return absl::OkStatus();
}

absl::StatusOr<v1::ResumeSessionResponse> Link::Resume() {
  const uint64_t deaths = opened_.transport->worker_deaths();
  v1::Request request;
  request.mutable_resume_session();
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, Call(std::move(request)));
  survived_deaths_ = deaths;
  return reply.resume_session();
}

absl::Status Link::Flush() {
  if (opened_.transport->Flush(Deadline())) return absl::OkStatus();
  for (Deadline next_check = DeadlineIn(kInterruptInterval);
       !opened_.transport->Flush(DeadlineIn(kFlushSlice));) {
    if (Clock::now() >= next_check) {
      const Link* const outer = std::exchange(interrupted_sender, this);
      const absl::Status checked = CheckInterrupt();
      interrupted_sender = outer;
      KILN_RETURN_IF_ERROR(checked);
      next_check = DeadlineIn(kInterruptInterval);
    }
    // The worker may be waiting for its replies to be read, or may be gone.
    std::unique_lock lock(mutex_);
    ReadOrWait(lock, Clock::now());
    KILN_RETURN_IF_ERROR(ended_);
  }
  return absl::OkStatus();
}

void Link::KeepFailure(const absl::Status& failure) {
  const std::scoped_lock lock(mutex_);
  unheard_.Update(failure);
}

absl::Status Link::TakeKeptFailure() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(unheard_, absl::OkStatus());
}

void Link::Release(uint64_t handle) {
  if (!owner_.is_this_one()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (!ended_.ok()) return;  // A session that has ended has released everything.
    releases_.push_back(handle);
  }
  const std::unique_lock sending(send_mutex_, std::try_to_lock);
  while (sending && opened_.transport->Flush(Deadline()) && SendNextRelease()) {
  }
}

bool Link::SendNextRelease() {
  std::unique_lock lock(mutex_);
  if (releases_.empty()) return false;
  v1::Request request;
  request.set_id(++last_id_);
  request.set_one_way(true);
  request.mutable_release()->set_handle(releases_.back());
  releases_.pop_back();
  lock.unlock();
  opened_.transport->Send(std::move(request));
  return true;
}

absl::Status Link::AwaitArrival(uint64_t id) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  while (true) {
    {
      std::unique_lock lock(mutex_);
      const auto arrived = [&] {
        const auto call = calls_.find(id);
        return call == calls_.end() || call->second.answer;
      };
      const Deadline next_check = DeadlineIn(kInterruptInterval);
      while (!arrived() && Clock::now() < next_check) ReadOrWait(lock, next_check);
      if (arrived()) return absl::OkStatus();
    }
    KILN_RETURN_IF_ERROR(CheckInterrupt());
  }
}

absl::StatusOr<v1::Reply> Link::Await(uint64_t id, UniqueFd* descriptor) {
  if (absl::Status status = AwaitArrival(id); !status.ok()) {
    Abandon(id);
    return status;
  }
  const std::scoped_lock lock(mutex_);
  const auto call = calls_.find(id);
  Transport::Received answer = *std::move(call->second.answer);
  const bool raises = call->second.raises;
  calls_.erase(call);
  if (raises && !unheard_.ok()) {
    // An error of this call's own is heard next, unless the kept one ends with it: a wait for all
    // work puts the ticket's number before what that ticket's own wait says.
    const absl::Status own =
        answer.reply.has_error() ? FromProto(answer.reply.error()) : absl::OkStatus();
    releases_.append_range(HandlesIn(answer.reply));
    const bool same = own.code() == unheard_.code() && unheard_.message().ends_with(own.message());
    return std::exchange(unheard_, same ? absl::OkStatus() : own);
  }
  if (answer.reply.has_error()) return FromProto(answer.reply.error());
  if (descriptor != nullptr) *descriptor = std::move(answer.descriptor);
  return std::move(answer.reply);
}

bool Link::HasReply(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto call = calls_.find(id);
  return call != calls_.end() && call->second.answer;
}

void Link::Abandon(uint64_t id) {
  if (!owner_.is_this_one()) return;
  const std::scoped_lock lock(mutex_);
  const auto call = calls_.find(id);
  if (call == calls_.end()) return;
  call->second.abandoned = true;
  if (call->second.answer) Discard(call);
}

void Link::Discard(std::map<uint64_t, OpenCall>::iterator call) {
  const auto& [answer, raises, abandoned] = call->second;
  // A notice of the front speaks of the worker, and the next worker says the same.
  if (raises && answer->reply.has_error() && answer->reply.failed_through() == 0 &&
      answer->reply.error().code() != std::to_underlying(absl::StatusCode::kAborted)) {
    unheard_.Update(FromProto(answer->reply.error()));
  }
  releases_.append_range(HandlesIn(answer->reply));
  calls_.erase(call);
}

absl::StatusOr<v1::Reply> Link::Call(v1::Request request, UniqueFd* descriptor) {
  KILN_ASSIGN_OR_RETURN(const uint64_t id, Send(std::move(request)));
  return Await(id, descriptor);
}

void Link::ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  if (std::exchange(reading_, true)) {
    delivered_.wait_until(lock, deadline);
    return;
  }
  lock.unlock();
  std::optional<Transport::Received> received = opened_.transport->Receive(deadline);
  lock.lock();
  reading_ = false;
  if (received) Deliver(*std::move(received));
  delivered_.notify_all();
}

void Link::Deliver(Transport::Received received) {
  const v1::Reply& reply = received.reply;
  if (reply.failed_through() == kEveryRequest) ended_.Update(FromProto(reply.error()));
  for (auto next = calls_.begin(); next != calls_.end() && next->first <= reply.failed_through();) {
    const auto call = next++;
    if (!call->second.answer) call->second.answer = {.reply = reply};
    if (call->second.abandoned) Discard(call);
  }
  if (const auto call = calls_.find(reply.id()); call != calls_.end()) {
    call->second.answer = std::move(received);
    if (call->second.abandoned) Discard(call);
  }
}

absl::StatusOr<uint64_t> Link::Submit(v1::Command command, uint64_t stream, bool timed) {
  v1::Request request;
  request.set_one_way(true);
  request.set_report_success(!timed && !uses_shared_memory());
  request.mutable_submit()->set_stream(stream);
  request.mutable_submit()->set_timed(timed);
  *request.mutable_submit()->add_commands() = std::move(command);
  return Send(std::move(request));
}

absl::StatusOr<bool> Link::AwaitSuccess(uint64_t ticket, bool poll) {
  bool reported = false;
  {
    const std::scoped_lock lock(mutex_);
    const auto may_raise = [](const auto& call) {
      return call.second.abandoned && call.second.raises;
    };
    if (!ended_.ok() || !unheard_.ok() || std::ranges::any_of(calls_, may_raise)) return false;
    reported = !poll && reporting_ == ticket && calls_.contains(ticket);
    if (reported) reporting_ = 0;
  }
  if (!reported) return opened_.transport->AwaitSuccess(ticket, /*spin=*/!poll);
  absl::Status arrived = AwaitArrival(ticket);
  if (arrived.ok()) return Await(ticket).value_or(v1::Reply()).wait().done();
  Abandon(ticket);
  return arrived;
}

absl::StatusOr<v1::WaitResponse> Link::Wait(const v1::WaitRequest& request) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  if (request.ticket() != 0) {
    KILN_ASSIGN_OR_RETURN(const bool succeeded, AwaitSuccess(request.ticket(), request.poll()));
    if (succeeded) {
      v1::WaitResponse response;
      response.set_done(true);
      return response;
    }
  }
  v1::Request call;
  *call.mutable_wait() = request;
  KILN_ASSIGN_OR_RETURN(v1::Reply reply, Call(std::move(call)));
  return std::move(*reply.mutable_wait());
}

absl::Status Link::WaitForStream(uint64_t stream) {
  v1::Request nothing;
  nothing.set_one_way(true);
  nothing.mutable_submit()->set_stream(stream);
  KILN_ASSIGN_OR_RETURN(const uint64_t ticket, Send(std::move(nothing)));
  v1::WaitRequest request;
  request.set_ticket(ticket);
  request.set_keep_failures(true);
  return Wait(request).status();
}

void Link::Close() {
  if (!owner_.is_this_one()) return;
  {
    const std::scoped_lock lock(mutex_);
    Deliver({.reply = FailureThrough(kEveryRequest, FailedPrecondition("the session is closed"))});
  }
  delivered_.notify_all();
  opened_.transport->Close();
}

}  // namespace kiln
