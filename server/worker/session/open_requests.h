#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include <absl/functional/function_ref.h>

#include "server/control/request_log.h"

namespace kiln::worker {

// A session's RequestLog, with the holds that belong to no call and no ticket.
class OpenRequests {
 public:
  using Hold = RequestLog::Hold;

  // A request or a ring that an earlier worker left open.
  struct Inherited {
    Hold entry;
    // What it is answered with, if it cannot be done again.
    absl::Status refusal;
    // Whether it is to be done again even if the session's work is lost.
    bool outlasts_loss = false;
  };

  OpenRequests(RequestLog log, Channel& channel);
  OpenRequests(const OpenRequests&) = delete;
  OpenRequests& operator=(const OpenRequests&) = delete;

  RequestLog& log() { return log_; }
  const RequestLog& log() const { return log_; }
  // What this worker has yet to take up, in order.
  std::deque<Inherited>& backlog() { return backlog_; }
  const std::deque<Inherited>& backlog() const { return backlog_; }

  // A failure is kept until the reply that raises it has left.
  absl::Status KeepFailure(uint64_t ticket, const absl::Status& failure);
  void ForEachFailure(absl::FunctionRef<void(uint64_t ticket, absl::Status)> visit) const;
  // Those before `first_unraised`, or else all, are in replies that end by `reply_end`.
  void NoteRaised(std::optional<uint64_t> first_unraised, uint64_t reply_end);

  void NoteReply(Hold entry, uint64_t reply_end);
  // Lets go of the entries whose replies end by `sent_end`, and tells `on_sent` the id of each.
  void NoteSent(uint64_t sent_end, absl::FunctionRef<void(uint64_t id)> on_sent);
  bool has_unsent() const { return !unsent_.empty(); }
  // The last id from `first` to `last` whose reply has not left, or 0.
  uint64_t LastUnsent(uint64_t first, uint64_t last) const;

 private:
  RequestLog log_;
  std::deque<Inherited> backlog_;
  std::map<uint64_t, Hold> failures_;
  // In the order of their replies.
  std::deque<Hold> unsent_;
};

}  // namespace kiln::worker
