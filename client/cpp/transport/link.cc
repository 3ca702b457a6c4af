#include "client/cpp/transport/link.h"

#include <algorithm>
#include <chrono>

#include <absl/debugging/leak_check.h>

#include "proto/wire_limits.h"
#include "wire/replies.h"
#include "wire/request_size.h"

namespace kiln {
namespace {

// How often a sender that finds no room stops to read.
constexpr std::chrono::milliseconds kFlushSlice(1);

thread_local const InterruptCheck* overriding_check = nullptr;
// The link whose sending this thread has interrupted, to run the client's check.
thread_local const Link* interrupted_sender = nullptr;
thread_local bool is_unattended = false;

// Whether it makes something that is drawn or takes memory. Compiles and builds are left out, since
// they are too slow to wait for once they have been abandoned.
bool MakesSomething(const v1::Request& request) {
  return request.has_add_instances() || request.has_add_lights() || request.has_create_buffer() ||
         request.has_create_texture() || request.has_create_scene() || request.has_create_camera();
}

// Whether its result could show what such a request has made.
bool ShowsWhatWasMade(const v1::Request& request) {
  const auto may_draw = [](const v1::Command& command) {
    return command.has_render() || command.has_launch_graph();
  };
  return MakesSomething(request) || request.has_get_memory() || request.has_get_statistics() ||
         std::ranges::any_of(request.submit().commands(), may_draw);
}

v1::Request SubmitRequestOf(std::span<v1::Command> commands, uint64_t stream) {
  v1::Request request;
  request.set_one_way(true);
  request.mutable_submit()->set_stream(stream);
  for (v1::Command& command : commands) {
    *request.mutable_submit()->add_commands() = std::move(command);
  }
  return request;
}

}  // namespace

Link::InterruptOverride::InterruptOverride(InterruptCheck check)
    : check_(std::move(check)), outer_(std::exchange(overriding_check, &check_)) {}

Link::InterruptOverride::~InterruptOverride() { overriding_check = outer_; }

Link::Unattended::Unattended() { is_unattended = true; }

Link::Unattended::~Unattended() { is_unattended = false; }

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
  return Send(std::move(request), std::nullopt);
}

absl::StatusOr<uint64_t> Link::SendWrite(v1::Request request) {
  // A channel shows what has finished, and gRPC has to be told.
  request.set_report_success(!uses_shared_memory());
  std::optional to_log = request;
  return Send(std::move(request), std::move(to_log));
}

absl::StatusOr<uint64_t> Link::Send(v1::Request request, std::optional<v1::Request> to_log) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  KILN_RETURN_IF_ERROR(CheckRequestSize(request));
  const bool one_way = request.one_way();
  const bool is_work = one_way && (request.has_submit() || request.has_upload());
  // Nobody would hear the worker refuse it, until the next wait.
  if (is_work) KILN_RETURN_IF_ERROR(CheckNotAborted());
  if (is_undoing_ && ShowsWhatWasMade(request)) KILN_RETURN_IF_ERROR(FinishUndoing());
  KILN_ASSIGN_OR_RETURN(const SendLock sending, CatchUp());
  const uint64_t id = ++last_id_;
  request.set_id(id);
  {
    std::unique_lock lock(mutex_);
    // A client that only writes would otherwise never read the reports.
    while (to_log && !uses_shared_memory() && ReadOrWait(lock, Clock::now())) {
    }
    if (!ended_.ok()) return NoteHeard(id, ended_);
    if (to_log) {
      to_log->set_id(id);
      writes_.Add(*std::move(to_log));
    } else if (request.report_success()) {
      // One report at a time, so that a burst of submissions is not answered one by one.
      const auto last = calls_.find(reporting_);
      request.set_report_success(last == calls_.end() || last->second.answer.has_value());
      if (request.report_success()) {
        calls_.erase(std::exchange(reporting_, id));
        calls_[id] = {};
      }
    } else if (!one_way) {
      calls_[id] = {.raises = RaisesFailures(request), .makes = MakesSomething(request)};
    }
    if (is_work) last_ticket_ = id;
    if (request.submit().stream() > kSetupStream) has_used_streams_ = true;
    if (request.has_resume_session()) resuming_ = id;
  }
  opened_.transport->Send(std::move(request));
  // There is no taking it back: if this is interrupted, the rest leaves with the next request.
  absl::Status flushed = Flush();
  if (flushed.ok() || one_way) return id;
  Abandon(id);
  return flushed;
}

absl::StatusOr<Link::SendLock> Link::CatchUp() {
  if (interrupted_sender == this) {
    return FailedPrecondition(
        "the session cannot be used by a handler that interrupted its sending");
  }
  SendLock sending(send_mutex_, std::try_to_lock);
  while (!sending && !sending.try_lock_for(kInterruptInterval)) {
    KILN_RETURN_IF_ERROR(CheckInterrupt());
  }
  do {
    KILN_RETURN_IF_ERROR(Flush());  // A release, or an interrupted sender, may have left a request.
  } while (SendNextLostWrite() || SendNextUndo() || SendNextRelease());
  return sending;
}

absl::Status Link::Flush() {
  const auto flush = [this](Deadline end) {
    return opened_.transport->Flush(end) && resuming_ == 0;
  };
  if (flush(Deadline())) return absl::OkStatus();
  for (Deadline next_check = DeadlineIn(kInterruptInterval); !flush(DeadlineIn(kFlushSlice));) {
    if (Clock::now() >= next_check) {
      const Link* const outer = std::exchange(interrupted_sender, this);
      const absl::Status checked = CheckInterrupt();
      interrupted_sender = outer;
      KILN_RETURN_IF_ERROR(checked);
      next_check = DeadlineIn(kInterruptInterval);
    }
    // The worker may be waiting for its replies to be read, or may be gone.
    std::unique_lock lock(mutex_);
    ReadOrWait(lock, resuming_ != 0 ? DeadlineIn(kFlushSlice) : Clock::now());
    if (!ended_.ok()) return NoteHeard(last_id_, ended_);
  }
  return absl::OkStatus();
}

absl::Status Link::NoteHeard(uint64_t id, absl::Status status) {
  if (is_unattended) return status;
  last_heard_ = std::max(last_heard_, id);
  if (absl::IsAborted(status)) heard_deaths_ = opened_.transport->worker_deaths();
  return status;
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
    if (!writes_.PostponeRelease(handle)) releases_.push_back(handle);
  }
  SendWithoutWaiting();
}

absl::Status Link::SendAll() {
  KILN_RETURN_IF_ERROR(CheckNotAborted());
  return is_undoing_ ? FinishUndoing() : CatchUp().status();
}

bool Link::is_closed() {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

void Link::SendWithoutWaiting() {
  if (!owner_.is_this_one() || interrupted_sender == this) return;
  const std::unique_lock sending(send_mutex_, std::try_to_lock);
  while (sending && opened_.transport->Flush(Deadline()) && (SendNextUndo() || SendNextRelease())) {
  }
}

bool Link::SendNextRelease() {
  std::unique_lock lock(mutex_);
  ForgetFinishedWrites();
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
    QueueUndos(RequestsToUndo(answer.reply));
    const bool same = own.code() == unheard_.code() && unheard_.message().ends_with(own.message());
    return NoteHeard(id, std::exchange(unheard_, same ? absl::OkStatus() : own));
  }
  if (answer.reply.has_error()) return NoteHeard(id, FromProto(answer.reply.error()));
  if (raises || answer.reply.wait().done()) NoteHeard(id, absl::OkStatus()).IgnoreError();
  if (descriptor != nullptr) *descriptor = std::move(answer.descriptor);
  return std::move(answer.reply);
}

bool Link::HasReply(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto call = calls_.find(id);
  return call != calls_.end() && call->second.answer;
}

void Link::Abandon(uint64_t id, std::shared_ptr<v1::Reply> reply) {
  if (!owner_.is_this_one()) return;
  const std::scoped_lock lock(mutex_);
  const auto call = calls_.find(id);
  if (call == calls_.end()) return;
  call->second.abandoned = true;
  if (call->second.makes) is_undoing_ = true;
  call->second.copy = std::move(reply);
  if (call->second.answer) Discard(call);
}

void Link::Discard(std::map<uint64_t, OpenCall>::iterator call) {
  const auto& [answer, raises, makes, abandoned, copy, undo] = call->second;
  if (copy != nullptr) *copy = answer->reply;
  // A notice of the front speaks of the worker, and the next worker says the same.
  if (raises && answer->reply.has_error() && answer->reply.failed_through() == 0) {
    const absl::Status failure = FromProto(answer->reply.error());
    if (!IsAboutDeath(failure)) unheard_.Update(failure);
  }
  QueueUndos(RequestsToUndo(answer->reply));
  if (undo != nullptr && IsLostCall(answer->reply)) QueueUndos({*undo});
  calls_.erase(call);
}

absl::StatusOr<v1::Reply> Link::Call(v1::Request request, UniqueFd* descriptor) {
  KILN_ASSIGN_OR_RETURN(const uint64_t id, Send(std::move(request)));
  return Await(id, descriptor);
}

bool Link::ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  if (std::exchange(reading_, true)) {
    delivered_.wait_until(lock, deadline);
    return false;
  }
  lock.unlock();
  std::optional<Transport::Received> received = opened_.transport->Receive(deadline);
  lock.lock();
  reading_ = false;
  const bool any = received.has_value();
  if (any) Deliver(*std::move(received));
  delivered_.notify_all();
  return any;
}

void Link::Deliver(Transport::Received received) {
  const v1::Reply& reply = received.reply;
  if (reply.failed_through() == kEveryRequest) ended_.Update(FromProto(reply.error()));
  printed_.Add(reply.has_wait() ? reply.wait().printed() : reply.download().printed());
  if (reply.has_wait()) writes_.Finish(reply.id());
  if (reply.has_resume_session()) NoteResumed(reply.resume_session());
  if (resuming_ == reply.id() || resuming_ <= reply.failed_through()) resuming_ = 0;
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

absl::StatusOr<uint64_t> Link::Submit(std::span<v1::Command> commands, uint64_t stream,
                                      bool timed) {
  v1::Request request = SubmitRequestOf(commands, stream);
  request.set_report_success(!timed && !uses_shared_memory());
  request.mutable_submit()->set_timed(timed);
  return Send(std::move(request));
}

absl::StatusOr<uint64_t> Link::SubmitWrite(v1::Command command, uint64_t stream) {
  return SendWrite(SubmitRequestOf({&command, 1}, stream));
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

absl::StatusOr<v1::WaitResponse> Link::Wait(const WaitOptions& options) {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  if (options.ticket != 0) {
    KILN_ASSIGN_OR_RETURN(const bool succeeded, AwaitSuccess(options.ticket, options.poll));
    if (succeeded) {
      v1::WaitResponse response;
      response.set_done(true);
      return response;
    }
  }
  v1::Request call;
  v1::WaitRequest& wait = *call.mutable_wait();
  wait.set_ticket(options.ticket);
  wait.set_event(options.event);
  wait.set_poll(options.poll);
  wait.set_keep_failures(options.keep_failures);
  KILN_ASSIGN_OR_RETURN(v1::Reply reply, Call(std::move(call)));
  if (!options.keep_failures) KILN_RETURN_IF_ERROR(lost_tickets_.CheckNotAmong(options.ticket));
  return std::move(*reply.mutable_wait());
}

absl::Status Link::WaitForStream(uint64_t stream) {
  KILN_ASSIGN_OR_RETURN(const uint64_t ticket, Submit({}, stream));
  return Wait({.ticket = ticket, .keep_failures = true}).status();
}

void Link::Close() {
  if (!owner_.is_this_one()) return;
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    Deliver({.reply = FailureThrough(kEveryRequest, FailedPrecondition("the session is closed"))});
  }
  delivered_.notify_all();
  opened_.transport->Close();
}

}  // namespace kiln
