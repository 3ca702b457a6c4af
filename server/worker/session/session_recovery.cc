// What a session does with the requests that an earlier worker left open, and leaves for the next.

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/worker/session/session.h"
#include "wire/replies.h"

namespace kiln::worker {

absl::Status CheckContext(runtime::Device& device) {
  const absl::Status status = runtime::Timeline::Create(device).status();
  return absl::IsAborted(status) ? status : absl::OkStatus();
}

bool Session::IsContextLost(const absl::Status& failure) {
  // A session that must be resumed is refused with that code all the time, and has nothing to lose.
  if (absl::IsAborted(failure) && !tickets_.is_aborted() && context_.ok()) {
    // The driver's first word of the loss names its cause.
    if (!CheckContext(workspace_->device()).ok()) context_ = failure;
  }
  return !failure.ok() && !context_.ok();
}

void Session::StartReview() {
  review_ = Review::kUnderWay;
  Call& call = calls_.emplace_back(*this, Call::kReview);
  WhileHandling([&] { call.Start(std::prev(calls_.end()), registry_.review_backlog(call)); });
}

void Session::ConcludeReview(const absl::Status& verdict) {
  review_ = Review::kOver;
  if (verdict.ok()) return;
  internal::LostWork lost;
  lost.set_first_ticket(channel_->finished() + 1);
  lost.set_last_ticket(requests_.log().last_id());
  lost.set_cause(interruption_.cause());
  if (!verdict.message().empty()) {
    lost.set_cause(
        Format("{}; the work cannot be done again: {}", lost.cause(), verdict.message()));
  }
  // The front fails the open calls. Until it has heard, their entries must stay.
  workspace_->journal().NoteLost(lost);
  tickets_.Lose(lost);
  std::erase_if(requests_.backlog(), [](const auto& each) { return !each.outlasts_loss; });
  for (const OpenRequests::Inherited& each : requests_.backlog()) each.entry->was_answered = true;
}

void Session::TakeFromBacklog() {
  OpenRequests::Inherited next = std::move(requests_.backlog().front());
  requests_.backlog().pop_front();
  if (next.entry->kind != RequestLog::Entry::Kind::kRing) {
    if (next.refusal.ok()) {
      StartRequest(std::move(next.entry));
    } else {
      channel_->Queue(next.entry->id, ErrorReply(next.refusal));
      NoteReply(std::move(next.entry));
    }
  } else if (!next.refusal.ok() || next.entry->is_over()) {
    AnswerRing(next.refusal);
  } else {
    TakeRing(std::move(next.entry));
  }
  if (!has_backlog()) last_request_id_ = requests_.log().last_id();
}

}  // namespace kiln::worker
