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
                 Channel channel, RequestLog log, std::unique_ptr<Workspace> workspace)
    : registry_(registry),
      number_(attach.session()),
      channel_(std::move(channel)),
      requests_(std::move(log), *channel_),
      interruption_(attach.interruption()),
      workspace_(std::move(workspace)),
      tickets_(attach.losses()),
      compiles_(workspace_->limits().compiler_processes()),
      builds_(kBuildsAtOnce) {
  requests_.ForEachFailure([this](uint64_t ticket, absl::Status failure) {
    tickets_.Finish(ticket, {.status = std::move(failure)});
  });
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
    services().quotas.account.set_restoring(true);
    status = restoration_->Add(entries);
    if (status.ok() && !has_more) FinishRestoring();
    services().quotas.account.set_restoring(false);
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
        if (IsContextLost(outcome.status)) return;
        restoring_ = false;
        if (outcome.status.ok() || !is_open()) return;
        End(FailedPrecondition("the session's textures could not be restored: {}",
                               outcome.status.message()));
      });
}

absl::StatusOr<bool> Session::Serve() {
  KILN_ASSIGN_OR_RETURN(bool active, workspace_->streams().Poll());
  KILN_RETURN_IF_ERROR(context_);
  if (!doom_.ok() && is_open()) End(doom_);
  PollDoorbells();
  if (review_ == Review::kDue && !restoring_ && is_open()) {
    StartReview();
    active = true;
  } else if (has_put_off()) {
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
  KILN_RETURN_IF_ERROR(context_);
  if (is_open() && (active || channel_->queued_bytes() != 0 || !verdicts_.empty())) {
    PostActivity();
    active |= SendReplies();
  }
  return active;
}

bool Session::CanStartWork() const {
  return !restoring_ && review_ == Review::kOver && !held_ && alone_ == 0 &&
         workspace_->chores().empty();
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
         !has_backlog() && CanStartWork() && channel_->input_position() >= input_before_ring_;
}

void Session::PollDoorbells() {
  if (workspace_->doorbells() && workspace_->doorbells()->Poll()) {
    input_before_ring_ = channel_->input_end();
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved into the call.
void Session::TakeRing(RequestLog::Hold entry) {
  is_running_ring_ = true;
  workspace_->streams().counter().Add(&WorkMeters::requests);
  Call& call = calls_.emplace_back(*this, Call::kRing, std::move(entry));
  WhileHandling([&] { call.Start(std::prev(calls_.end()), registry_.run_ring(call)); });
}

absl::StatusOr<RequestLog::Hold> Session::LogRing() {
  return requests_.log().Add(RequestLog::Entry::Kind::kRing, last_request_id_);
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
  return calls_.size() >= kMaxOpenCalls || (requests_.log().is_full() && !has_backlog()) ||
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
  if (restoring_ || review_ != Review::kOver) return Summary::ACTIVITY_RESTORING;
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
  if (has_backlog()) return TakeFromBacklog();
  absl::StatusOr<RequestLog::Hold> entry = requests_.log().Receive(*channel_);
  if (!entry.ok()) return End(entry.status());
  if (!*entry) return;
  workspace_->streams().counter().Add(&WorkMeters::requests);
  StartRequest(*std::move(entry));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved into the call.
void Session::StartRequest(RequestLog::Hold entry) {
  const uint64_t id = last_request_id_ = entry->id;
  if (id >= Call::kReview) return End(InvalidArgument("a request cannot have the id {}", id));
  const bool has_open_calls = !calls_.empty() || requests_.has_unsent();
  workspace_->objects().SetNamer(id, has_open_calls ? 0 : tickets_.FirstUnfinished().value_or(id));
  Call& call = calls_.emplace_back(*this, id, std::move(entry));
  WhileHandling([&] { call.Start(std::prev(calls_.end())); });
}

uint64_t Session::LastOpen(Object::Naming among) const {
  const auto [first, last] = among;
  uint64_t found =
      std::max(tickets_.LastUnfinished(first, last), requests_.LastUnsent(first, last));
  for (const Call& call : calls_) {
    if (!call.is_one_way() && call.id() >= first && call.id() <= last)
      found = std::max(found, call.id());
  }
  return found;
}

void Session::WhileHandling(absl::FunctionRef<void()> work) {
  if (is_handling_) return work();  // The board keeps only one slot for this.
  const FlightBoard::Posting posting = services().flights.Post(number_, Flight::Kind::kHandling);
  is_handling_ = true;
  work();
  is_handling_ = false;
}

bool Session::SendReplies() {
  const auto on_closed = [this](uint64_t request) {
    if (!releases_.empty()) WhileHandling([&] { releases_.OnClosed(request); });
  };
  // This goes first: a client that has heard that its work is done must not then be told, should
  // this process die, that the work was lost.
  PostProgress();
  for (const auto& [ticket, ending] : verdicts_) channel_->PostVerdict(ticket, ending);
  requests_.NoteRaised(tickets_.FirstUnraised(), channel_->queued_end());
  const bool sent_any = channel_->Flush();
  requests_.NoteSent(channel_->sent_end(), on_closed);
  for (const auto& [ticket, ending] : verdicts_) on_closed(ticket);
  verdicts_.clear();
  if (channel_->queued_bytes() != 0) return sent_any;
  channel_->SetHoldsText(!printout_.empty());
  if (tickets_.has_unsent_resume()) {
    tickets_.NoteResumeSent();
    PostProgress();
  }
  return sent_any;
}

void Session::PostProgress() {
  if (has_backlog()) return;  // What the last worker posted still holds.
  channel_->SetFinished(
      tickets_.FirstUnsettled().value_or(alone_ != 0 ? alone_ : last_request_id_ + 1) - 1);
}

void Session::Print(std::string_view text) {
  if (text.empty()) return;
  printout_.Add(text);
  if (is_open()) channel_->SetHoldsText(true);
}

void Session::Settle(uint64_t ticket, runtime::Outcome outcome, RequestLog::Hold entry) {
  if (IsContextLost(outcome.status)) return;
  Print(std::exchange(outcome.printed, {}));
  if (!outcome.status.ok() && is_open())
    doom_.Update(requests_.KeepFailure(ticket, outcome.status));
  const bool succeeded = outcome.status.ok() && !outcome.device_ns && printout_.empty() &&
                         !tickets_.HasUnraised(ticket);
  const absl::Status refusal = absl::IsAborted(outcome.status) ? outcome.status : absl::OkStatus();
  if (RequestLog::Hold begun = tickets_.Finish(ticket, std::move(outcome))) {
    requests_.log().NoteSettled(ticket);
    entry = std::move(begun);
  }
  entry->progress.Reach(Progress::Stage::kOver);
  if (!is_open()) return;
  using enum Channel::Ending;
  verdicts_.emplace_back(ticket, succeeded ? kSucceeded : refusal.ok() ? kOver : kRefused);
  if (to_report_.erase(ticket) == 0) return;
  v1::Reply report;
  report.mutable_wait()->set_done(succeeded);
  channel_->Queue(ticket, refusal.ok() ? report : ErrorReply(refusal));
  NoteReply(std::move(entry));
}

bool Session::PrepareToSleep() {
  requests_.log().Trim();
  if (!is_open()) return true;
  if (!context_.ok() || !doom_.ok() || (has_backlog() && CanTakeRequest())) return false;
  return channel_->PrepareToSleep({.message = CanTakeRequest(), .room = true});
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
  releases_.Clear();
  requests_.backlog().clear();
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
