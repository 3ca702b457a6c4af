#include "server/worker/session/session.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "wire/replies.h"

namespace kiln::worker {
namespace {

// Past either of these, as past its queue's limit, a session's further requests wait in its ring.
constexpr uint64_t kMaxUnsentReplyBytes = 16 << 20;
constexpr uint64_t kMaxOpenCalls = 1024;

// A large build takes all cores by itself. With two, a small one need not wait for it.
constexpr uint64_t kBuildsAtOnce = 2;

}  // namespace

Session::Session(const Registry& registry, const internal::ToWorker::Attach& attach,
                 Channel channel, std::unique_ptr<Workspace> workspace)
    : registry_(registry),
      number_(attach.session()),
      workspace_(std::move(workspace)),
      tickets_(attach.losses()),
      compiles_(workspace_->limits().compiler_processes()),
      builds_(kBuildsAtOnce),
      channel_(std::move(channel)),
      last_request_id_(channel_->last_taken()) {
  if (channel_->holds_text()) printout_.Add("[a fault lost some of what kernels had printed]\n");
  socket_watch_ = services().loop.WhileReadable(channel_->socket_fd(), [this] {
    // It may have been woken for a ring that is on its way.
    is_stirred_ |= workspace_->doorbells().has_value();
    if (!channel_->ReadSocket([](Channel::Packet /*packet*/) {})) End(absl::OkStatus());
  });
  PostActivity();
}

absl::Status Session::Restore(std::span<const KeptEntry> entries, bool has_more) {
  if (!std::exchange(restoring_, true)) restoration_.emplace(*workspace_);
  absl::Status status;
  WhileHandling([&] {
    status = restoration_->Add(entries);
    if (status.ok() && !has_more) FinishRestoring();
  });
  PostActivity();
  return status;
}

void Session::FinishRestoring() {
  runtime::CommandList work = std::move(*restoration_).Finish();
  restoration_.reset();
  restoring_ = !work.commands().empty();
  if (!restoring_) return;
  workspace_->streams().setup_stream().Submit(
      std::move(work), [this](const runtime::Outcome& outcome) {
        restoring_ = false;
        if (outcome.status.ok() || !is_open()) return;
        End(FailedPrecondition("the session's textures could not be restored: {}",
                               outcome.status.message()));
      });
}

absl::StatusOr<bool> Session::Serve() {
  KILN_ASSIGN_OR_RETURN(bool active, workspace_->streams().Poll());
  PollDoorbells();
  if (has_put_off()) {
    const Future<> turn = std::move(put_off_.front());
    put_off_.pop_front();
    turn.Set();
  } else if (has_ring()) {
    TakeRing();
    active = true;
  } else if (has_request()) {
    TakeRequest();
    active = true;
  }
  if (!workspace_->chores().empty()) {
    WhileHandling([&] { active |= workspace_->chores().Advance(); });
  }
  active |= std::exchange(is_stirred_, false);
  if (is_open() && (active || channel_->queued_bytes() != 0 || !verdicts_.empty())) {
    PostActivity();
    active |= SendReplies();
  }
  return active;
}

bool Session::CanStartWork() const {
  return !restoring_ && !held_ && alone_ == 0 && workspace_->chores().empty();
}

bool Session::CanTakeRequest() const {
  return CanStartWork() && !tickets_.has_unsent_resume() &&
         channel_->queued_bytes() < kMaxUnsentReplyBytes && !IsQueueFull();
}

bool Session::expects_ring() const {
  return workspace_->doorbells() && workspace_->doorbells()->expects_ring();
}

bool Session::has_ring() const {
  return workspace_->doorbells() && workspace_->doorbells()->ring() && !is_running_ring_ &&
         CanStartWork() && channel_->input_position() >= input_before_ring_;
}

void Session::PollDoorbells() {
  if (workspace_->doorbells() && workspace_->doorbells()->Poll()) {
    input_before_ring_ = channel_->input_end();
  }
}

void Session::TakeRing() {
  is_running_ring_ = true;
  workspace_->streams().counter().Add(&WorkMeters::requests);
  Call& call = calls_.emplace_back(*this, Call::kRing);
  WhileHandling([&] { call.Start(std::prev(calls_.end()), registry_.run_ring(call)); });
}

void Session::RunInBackground(absl::FunctionRef<Task<>(Call&)> make_task) {
  Call& call = calls_.emplace_back(*this, Call::kBackground);
  WhileHandling([&] { call.Start(std::prev(calls_.end()), make_task(call)); });
}

void Session::AnswerRing(const absl::Status& outcome) {
  // As for a reply: a client whose stream has gone on must not hear that earlier work was lost.
  PostProgress();
  workspace_->doorbells()->Answer(outcome);
  is_running_ring_ = false;
}

bool Session::IsQueueFull() const {
  return calls_.size() >= kMaxOpenCalls ||
         workspace_->streams().weight_bytes() + open_call_bytes_ >=
             workspace_->limits().session_queue_bytes();
}

bool Session::is_working() const {
  return !workspace_->idle() || std::ranges::any_of(calls_, &Call::is_lent_);
}

void Session::set_held(bool held) {
  if (std::exchange(held_, held) != held && is_open()) PostActivity();
}

v1::SessionSummary::Activity Session::Activity() const {
  using Summary = v1::SessionSummary;
  if (restoring_) return Summary::ACTIVITY_RESTORING;
  if (tickets_.is_aborted()) return Summary::ACTIVITY_ABORTED;
  if (held_) return Summary::ACTIVITY_HELD;
  if (channel_->queued_bytes() >= kMaxUnsentReplyBytes) return Summary::ACTIVITY_UNREAD;
  if (IsQueueFull()) return Summary::ACTIVITY_QUEUE_FULL;
  if (!compiles_.empty()) return Summary::ACTIVITY_COMPILING;
  return workspace_->idle() ? Summary::ACTIVITY_IDLE : Summary::ACTIVITY_RUNNING;
}

void Session::PostActivity() {
  workspace_->meters().activity.Set(Activity());
  workspace_->meters().queued_submissions.Set(workspace_->streams().unfinished_submissions());
}

void Session::TakeRequest() {
  const absl::StatusOr<const Channel::Message*> message = channel_->Receive();
  if (!message.ok()) End(message.status());
  if (!message.ok() || *message == nullptr) return;

  last_request_id_ = (*message)->id;
  workspace_->streams().counter().Add(&WorkMeters::requests);
  Call& call = calls_.emplace_back(*this, last_request_id_);
  WhileHandling([&] { call.Start(std::prev(calls_.end()), (*message)->bytes); });
}

void Session::WhileHandling(absl::FunctionRef<void()> work) {
  if (is_handling_) return work();  // The board keeps only one slot for this.
  const FlightBoard::Posting posting = services().flights.Post(number_, Flight::Kind::kHandling);
  is_handling_ = true;
  work();
  is_handling_ = false;
}

bool Session::SendReplies() {
  // This goes first: a client that has heard that its work is done must not then be told, should
  // this process die, that the work was lost.
  PostProgress();
  for (const auto& [ticket, ending] : verdicts_) channel_->PostVerdict(ticket, ending);
  verdicts_.clear();
  const bool sent_any = channel_->Flush();
  if (tickets_.has_unsent_resume() && channel_->queued_bytes() == 0) {
    tickets_.NoteResumeSent();
    PostProgress();
  }
  return sent_any;
}

void Session::PostProgress() {
  channel_->SetHoldsText(!printout_.empty());
  channel_->SetFinished(
      tickets_.FirstUnsettled().value_or(alone_ != 0 ? alone_ : last_request_id_ + 1) - 1);
}

void Session::Settle(uint64_t ticket, runtime::Outcome outcome) {
  if (!outcome.printed.empty()) printout_.Add(std::exchange(outcome.printed, {}));
  const bool succeeded = outcome.status.ok() && !outcome.device_ns && printout_.empty() &&
                         !tickets_.HasUnraised(ticket);
  const absl::Status refusal = absl::IsAborted(outcome.status) ? outcome.status : absl::OkStatus();
  tickets_.Finish(ticket, std::move(outcome));
  if (!is_open()) return;
  using enum Channel::Ending;
  verdicts_.emplace_back(ticket, succeeded ? kSucceeded : refusal.ok() ? kOver : kRefused);
  if (to_report_.erase(ticket) == 0) return;
  v1::Reply report;
  report.mutable_wait()->set_done(succeeded);
  channel_->Queue(ticket, refusal.ok() ? report : ErrorReply(refusal));
}

bool Session::PrepareToSleep() {
  return !is_open() || channel_->PrepareToSleep({.message = CanTakeRequest(), .room = true});
}

void Session::WakeUp() {
  if (is_open()) channel_->WakeUp();
}

void Session::End(const absl::Status& reason) {
  socket_watch_ = {};
  channel_.reset();
  compiles_.DropWaiting();
  builds_.DropWaiting();
  ended_.request_stop();
  put_off_.clear();
  workspace_->Close();
  restoration_.reset();
  calls_.remove_if([](const Call& call) { return !call.is_lent_; });
  ReportEnded(services().front, number_, reason);
}

void ReportEnded(MessageSocket& front, uint64_t session, const absl::Status& reason) {
  internal::ToFront message;
  message.mutable_ended()->set_session(session);
  if (!reason.ok()) *message.mutable_ended()->mutable_error() = ToProto(reason);
  front.Send(message).IgnoreError();  // If the front has gone, the executor sees that too.
}

}  // namespace kiln::worker
