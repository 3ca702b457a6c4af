#include "server/worker/session/tickets.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace kiln::worker {

void Tickets::RememberOutcome(uint64_t ticket, runtime::Outcome outcome) {
  remembered_steps_ += outcome.steps.size();
  outcomes_.emplace(ticket, std::move(outcome));
  while (outcomes_.size() > 1 &&
         (outcomes_.size() > kHistory || remembered_steps_ > kStepHistory)) {
    remembered_steps_ -= outcomes_.extract(outcomes_.begin()).mapped().steps.size();
  }
}

RequestLog::Hold Tickets::Finish(uint64_t ticket, runtime::Outcome outcome) {
  const auto begun = unfinished_.extract(ticket);
  if (!outcome.status.ok()) {
    unraised_.emplace(ticket, outcome.status);
    if (unraised_.size() > kHistory) unraised_.erase(unraised_.begin());
  }
  if (!outcome.status.ok() || outcome.device_ns) RememberOutcome(ticket, std::move(outcome));
  // The list is set aside, since a waiter that wanted no reply comes back here with its failure.
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    if (IsDone(waiter)) {
      std::move(waiter.done)(Conclude(waiter));
    } else {
      waiters_.push_back(std::move(waiter));
    }
  }
  return begun ? std::move(begun.mapped()) : RequestLog::Hold();
}

std::optional<uint64_t> Tickets::FirstUnfinished() const {
  return unfinished_.empty() ? std::nullopt : std::optional(unfinished_.begin()->first);
}

uint64_t Tickets::LastUnfinished(uint64_t first, uint64_t last) const {
  const auto after = unfinished_.upper_bound(last);
  const uint64_t found = after != unfinished_.begin() ? std::prev(after)->first : 0;
  return found >= first ? found : 0;
}

std::optional<absl::StatusOr<v1::WaitResponse>> Tickets::TryWait(const v1::WaitRequest& request,
                                                                 uint64_t request_id) {
  const Waiter waiter(request, request_id);
  if (waiter.first >= request_id) return NotFound("this session has no ticket {}", waiter.first);
  if (IsDone(waiter)) return Conclude(waiter);
  return request.poll() ? std::optional(v1::WaitResponse()) : std::nullopt;
}

void Tickets::Wait(const v1::WaitRequest& request, uint64_t request_id, WaitCallback done) {
  waiters_.emplace_back(request, request_id).done = std::move(done);
}

bool Tickets::IsDone(const Waiter& waiter) const {
  const auto next = unfinished_.lower_bound(waiter.first);
  return next == unfinished_.end() || next->first > waiter.last;
}

absl::StatusOr<v1::WaitResponse> Tickets::Conclude(const Waiter& waiter) {
  v1::WaitResponse response;
  response.set_done(true);
  if (!waiter.raises) return response;
  KILN_RETURN_IF_ERROR(CheckNotLost(waiter.first));
  KILN_RETURN_IF_ERROR(Raise(waiter.last));
  if (const auto found = outcomes_.find(waiter.first); found != outcomes_.end()) {
    const runtime::Outcome& outcome = found->second;
    KILN_RETURN_IF_ERROR(outcome.status);
    if (outcome.device_ns) response.set_device_ns(*outcome.device_ns);
    for (const auto& [label, device_ns] : outcome.steps) {
      v1::WaitResponse::Step& step = *response.add_steps();
      step.set_label(label);
      step.set_device_ns(device_ns);
    }
  }
  return response;
}

absl::Status Tickets::Raise(uint64_t ticket) {
  const auto end = unraised_.upper_bound(ticket);
  const auto count = std::distance(unraised_.begin(), end);
  if (count == 0) return absl::OkStatus();
  const auto [first_ticket, first] = *unraised_.begin();
  unraised_.erase(unraised_.begin(), end);
  if (count == 1 && first_ticket == ticket) return first;
  const std::string more = count > 1 ? Format(", and {} more after it", count - 1) : "";
  return InContext(Format("ticket {} failed{}", first_ticket, more), first);
}

absl::Status Tickets::CheckNotAborted() const {
  if (!losses_.unacknowledged()) return absl::OkStatus();
  return Aborted("the session lost unfinished work, and must be resumed: {}",
                 losses_.work().rbegin()->cause());
}

absl::Status Tickets::CheckNotLost(uint64_t ticket) const {
  for (const internal::LostWork& lost : losses_.work()) {
    if (ticket < lost.first_ticket() || ticket > lost.last_ticket()) continue;
    return Aborted("the work of ticket {} was lost: {}", ticket, lost.cause());
  }
  return absl::OkStatus();
}

v1::ResumeSessionResponse Tickets::Resume(uint64_t request_id) {
  v1::ResumeSessionResponse response;
  if (!losses_.unacknowledged()) return response;
  losses_.set_unacknowledged(false);
  has_unsent_resume_ = true;
  internal::LostWork& lost = *losses_.mutable_work()->rbegin();
  // What was submitted since the loss was refused, and is reported here once and for all.
  lost.set_last_ticket(request_id - 1);
  unraised_.clear();
  response.set_first_lost_ticket(lost.first_ticket());
  response.set_last_lost_ticket(lost.last_ticket());
  return response;
}

std::optional<uint64_t> Tickets::FirstUnsettled() const {
  if (losses_.unacknowledged() || has_unsent_resume_)
    return losses_.work().rbegin()->first_ticket();
  std::optional<uint64_t> first = FirstUnfinished();
  if (!unraised_.empty()) first = std::min(first.value_or(UINT64_MAX), unraised_.begin()->first);
  return first;
}

}  // namespace kiln::worker
