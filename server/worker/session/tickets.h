#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "kiln/internal/control.pb.h"
#include "kiln/v1/device.pb.h"
#include "server/control/losses.h"
#include "server/control/request_log.h"
#include "server/runtime/stream.h"

namespace kiln::worker {

// What became of one session's work. A ticket is the id of the request that submitted the work.
// No failure is dropped in silence: each is raised by the next wait or read that covers it.
class Tickets {
 public:
  using WaitCallback = absl::AnyInvocable<void(absl::StatusOr<v1::WaitResponse>) &&>;

  explicit Tickets(internal::Losses losses) : losses_(std::move(losses)) {}

  void Begin(uint64_t ticket, RequestLog::Hold entry = {}) {
    unfinished_.emplace_hint(unfinished_.end(), ticket, std::move(entry));
  }
  // Gives back Begin's entry. It also takes the failure of a request that wanted no reply, and so
  // was never begun.
  RequestLog::Hold Finish(uint64_t ticket, runtime::Outcome outcome);
  std::optional<uint64_t> FirstUnfinished() const;
  // The last from `first` to `last`, or 0.
  uint64_t LastUnfinished(uint64_t first, uint64_t last) const;

  // The answer to a wait, if it has one now. `request_id` is the wait's own.
  std::optional<absl::StatusOr<v1::WaitResponse>> TryWait(const v1::WaitRequest& request,
                                                          uint64_t request_id);
  // For one that has none: Finish calls `done`.
  void Wait(const v1::WaitRequest& request, uint64_t request_id, WaitCallback done);
  // The first failure up to `ticket` that has not been raised. After this, none of them is left.
  absl::Status Raise(uint64_t ticket);
  bool HasUnraised(uint64_t ticket) const { return FirstUnraised().value_or(UINT64_MAX) <= ticket; }
  std::optional<uint64_t> FirstUnraised() const {
    return unraised_.empty() ? std::nullopt : std::optional(unraised_.begin()->first);
  }

  // For work that a fault has left, and that cannot be done again.
  void Lose(const internal::LostWork& work) { AddLoss(work, losses_); }
  bool is_aborted() const { return losses_.unacknowledged(); }
  // ABORTED from when work was lost until Resume.
  absl::Status CheckNotAborted() const;
  // ABORTED if the ticket is among the work that one of the latest faults lost.
  absl::Status CheckNotLost(uint64_t ticket) const;
  // The lost work stays unsettled until NoteResumeSent. So if this worker dies with the answer, the
  // next one gives it again.
  v1::ResumeSessionResponse Resume(uint64_t request_id);
  bool has_unsent_resume() const { return has_unsent_resume_; }
  void NoteResumeSent() { has_unsent_resume_ = false; }

  // The first ticket that the death of this worker would lose, or whose failure it would hide.
  std::optional<uint64_t> FirstUnsettled() const;

 private:
  // How many outcomes, and how many unraised failures, are remembered.
  static constexpr size_t kHistory = 4096;
  // Outcomes are forgotten sooner if they hold more steps' times than this.
  static constexpr size_t kStepHistory = 1 << 18;

  struct Waiter {
    Waiter(const v1::WaitRequest& request, uint64_t request_id)
        : first(request.ticket()),
          last(first != 0 ? first : request_id),
          raises(!request.keep_failures()) {}

    // The tickets from `first` to `last`.
    uint64_t first;
    uint64_t last;
    bool raises;
    WaitCallback done;
  };

  void RememberOutcome(uint64_t ticket, runtime::Outcome outcome);
  bool IsDone(const Waiter& waiter) const;
  absl::StatusOr<v1::WaitResponse> Conclude(const Waiter& waiter);

  internal::Losses losses_;
  bool has_unsent_resume_ = false;
  std::map<uint64_t, RequestLog::Hold> unfinished_;
  // Only of work that was timed, or failed.
  std::map<uint64_t, runtime::Outcome> outcomes_;
  size_t remembered_steps_ = 0;
  std::map<uint64_t, absl::Status> unraised_;
  std::vector<Waiter> waiters_;
};

}  // namespace kiln::worker
