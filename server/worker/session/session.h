#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/event_loop.h"
#include "kiln/internal/control.pb.h"
#include "server/worker/objects/restoration.h"
#include "server/worker/objects/workspace.h"
#include "server/worker/session/compilers.h"
#include "server/worker/session/event_tickets.h"
#include "server/worker/session/open_requests.h"
#include "server/worker/session/printout.h"
#include "server/worker/session/registry.h"
#include "server/worker/session/releases.h"
#include "server/worker/session/tickets.h"
#include "server/worker/session/turn_queue.h"
#include "wire/channel.h"

namespace kiln::worker {

// Takes one client's requests from its channel, and sends back the replies. It never waits for the
// client: when the client is too far ahead, or does not read, it just takes no more. What it does
// about an earlier worker's requests is in session_recovery.cc.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // The registry must outlive it.
  Session(const Registry& registry, const internal::ToWorker::Attach& attach, Channel channel,
          RequestLog log, std::unique_ptr<Workspace> workspace);

  const Registry& registry() const { return registry_; }
  const Services& services() const { return workspace_->services(); }
  Workspace& workspace() const { return *workspace_; }
  uint64_t number() const { return number_; }
  OpenRequests& requests() { return requests_; }
  // Why its backlog is open.
  const internal::Interruption& interruption() const { return interruption_; }
  Releases& releases() { return releases_; }
  Tickets& tickets() { return tickets_; }
  EventTickets& event_tickets() { return event_tickets_; }
  Printout& printout() { return printout_; }
  TurnQueue& compiles() { return compiles_; }
  // Tells its work on other threads that the session has ended.
  std::stop_token ended() const { return ended_.get_token(); }

  // For an earlier worker's session, before its first turn. It takes no request until the last.
  absl::Status Restore(std::span<const KeptEntry> entries, bool has_more);

  // Takes the outcome of a ticket's work; or with its `entry`, that of a request which began none.
  void Settle(uint64_t ticket, runtime::Outcome outcome, RequestLog::Hold entry = {});
  void Print(std::string_view text);
  // Gives a ring its entry, after those of the requests so far.
  absl::StatusOr<RequestLog::Hold> LogRing();

  // Starts a task that no request waits for, and that ends with the session. Its failure is logged.
  void RunInBackground(absl::FunctionRef<Task<>(Call&)> make_task);

  // Takes one turn, and returns whether anything happened. An error means that the context is lost.
  absl::StatusOr<bool> Serve();

  // Returns false if there is something to do after all.
  bool PrepareToSleep();
  void WakeUp();

  // Whether one of its client's GPUs may ring a doorbell, which only a turn would notice.
  bool expects_ring() const;
  // Whether the next turn would take a ring, a request or a part of one, or go on with a call.
  bool wants_turn() const { return has_ring() || has_request() || has_put_off(); }
  // While it is held, it does none of those.
  void set_held(bool held);
  // Whether it has work on the device, or on another thread of this process.
  bool is_working() const;

  // `reason` is OK if the client left.
  void End(const absl::Status& reason);

  bool is_open() const { return channel_.has_value(); }
  // Whether it has ended, and the device and other threads have let go of its memory.
  bool is_finished() const { return !is_open() && !is_working(); }

 private:
  friend Call;

  void FinishRestoring();
  bool has_backlog() const { return !requests_.backlog().empty(); }
  bool has_request() const {
    return is_open() && (channel_->has_input() || has_backlog()) && CanTakeRequest();
  }
  bool has_put_off() const { return !held_ && !put_off_.empty(); }
  // A ring comes after the requests that had been sent when it was seen.
  bool has_ring() const;
  bool CanStartWork() const;
  bool CanTakeRequest() const;
  bool IsQueueFull() const;
  v1::SessionSummary::Activity Activity() const;
  void PostActivity();
  void TakeRequest();
  void StartRequest(RequestLog::Hold entry);
  void PollDoorbells();
  void TakeRing(RequestLog::Hold entry = {});
  void AnswerRing(const absl::Status& outcome);
  // For the executor's work on a request, so that the front sees whose request crashed it, or never
  // returned from the driver.
  void WhileHandling(absl::FunctionRef<void()> work);
  // For the reply that has just been queued.
  void NoteReply(RequestLog::Hold entry) {
    requests_.NoteReply(std::move(entry), channel_->queued_end());
  }
  bool SendReplies();
  // See Releases::FindOpen.
  uint64_t LastOpen(Object::Naming among) const;
  // Tells the front how many of the requests this worker's death would not affect.
  void PostProgress();

  // Whether a lost context is the cause of a failure, of which the client must then not hear.
  bool IsContextLost(const absl::Status& failure);
  void StartReview();
  void ConcludeReview(const absl::Status& verdict);
  void TakeFromBacklog();

  const Registry& registry_;
  uint64_t number_;
  std::optional<Channel> channel_;
  // It outlives all that has a hold on it.
  OpenRequests requests_;
  internal::Interruption interruption_;
  // It takes no request until its backlog has been reviewed.
  enum class Review : uint8_t { kDue, kUnderWay, kOver };
  Review review_ = has_backlog() ? Review::kDue : Review::kOver;
  absl::Status context_;
  // Why it must end at its next turn.
  absl::Status doom_;
  std::unique_ptr<Workspace> workspace_;
  Tickets tickets_;
  Releases releases_{*workspace_, std::bind_front(&Session::LastOpen, this)};
  TurnQueue compiles_;
  TurnQueue builds_;
  std::stop_source ended_;
  Printout printout_;
  // Until it has all its objects, and the work that restores them has run, it takes no request.
  bool restoring_ = false;
  std::optional<Restoration> restoration_;
  bool held_ = false;
  bool is_handling_ = false;
  // Whether a call has gone on since its last turn.
  bool is_stirred_ = false;
  // See Call::Turn.
  std::deque<Future<>> put_off_;
  // The id of the request that it serves alone, or 0.
  uint64_t alone_ = 0;
  EventTickets event_tickets_{channel_->event_slots(), tickets_};
  EventLoop::Watch socket_watch_;
  // Of the last request that it has started.
  uint64_t last_request_id_ = requests_.log().last_id();
  // Where the input ended when the doorbells' ring was seen, and whether a call has that ring.
  uint64_t input_before_ring_ = 0;
  bool is_running_ring_ = false;
  // Tickets that have asked for Request.report_success.
  std::set<uint64_t> to_report_;
  // Tickets that were settled in this turn.
  std::vector<std::pair<uint64_t, Channel::Ending>> verdicts_;
  uint64_t open_call_bytes_ = 0;
  // So that a call which is answered at once allocates nothing.
  std::pmr::unsynchronized_pool_resource call_memory_;
  Call::List calls_{&call_memory_};
};

// ABORTED if the device's context is lost.
absl::Status CheckContext(runtime::Device& device);

// Tells the front that a session is over. `reason` is OK if its client left.
void ReportEnded(MessageSocket& front, uint64_t session, const absl::Status& reason);

}  // namespace kiln::worker
