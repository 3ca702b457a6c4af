#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/fork.h"
#include "client/cpp/transport/lost_tickets.h"
#include "client/cpp/transport/printed_text.h"
#include "client/cpp/transport/transport.h"
#include "client/cpp/transport/write_log.h"
#include "kiln/v1/device.pb.h"

namespace kiln {

// See kiln.v1.WaitRequest.
struct WaitOptions {
  uint64_t ticket = 0;
  uint64_t event = 0;
  bool poll = false;
  bool keep_failures = false;
};

// Numbers a session's requests, and matches replies to them. It has no thread: whichever caller is
// waiting reads for all. Thread-safe. In a forked child, every call fails, and nothing touches the
// parent's session. What it does about faults and abandoned calls is in link_recovery.cc.
class Link {
 public:
  // While one lives, its thread's waits call `check` in place of the client's own.
  class InterruptOverride {
   public:
    explicit InterruptOverride(InterruptCheck check);
    InterruptOverride(const InterruptOverride&) = delete;
    InterruptOverride& operator=(const InterruptOverride&) = delete;
    ~InterruptOverride();

   private:
    InterruptCheck check_;
    const InterruptCheck* outer_;
  };

  // While one lives, its thread works for no caller: its waits cannot be interrupted, and the
  // client does not count as having heard their errors.
  class Unattended {
   public:
    Unattended();
    Unattended(const Unattended&) = delete;
    Unattended& operator=(const Unattended&) = delete;
    ~Unattended();

   private:
    InterruptOverride never_{absl::OkStatus};
  };

  // It leaves its replies' text in `printed`, which must outlive it, even if nobody awaits them.
  Link(OpenedTransport opened, InterruptCheck check_interrupt, PrintedText& printed)
      : opened_(std::move(opened)),
        check_interrupt_(std::move(check_interrupt)),
        printed_(printed) {}
  ~Link();

  const v1::OpenSessionResponse& session() const { return opened_.session; }
  bool uses_shared_memory() const { return opened_.shared_memory; }
  const std::shared_ptr<const UniqueFd>& views() const { return opened_.views; }
  absl::StatusOr<UniqueFd> CopySocket() const { return opened_.transport->CopySocket(); }
  // Comes before any lock, which a fork may have left held.
  absl::Status CheckNotForked() const;

  absl::Status CheckInterrupt() const;

  // Sends a request and returns its id. Unless it is one-way, pass that to Await or Abandon. A
  // one-way request runs if, and only if, this returns its id.
  absl::StatusOr<uint64_t> Send(v1::Request request);
  // The same for a one-way request of a write, as WriteLog::Add takes it. If a fault loses it,
  // Resume sends it again.
  absl::StatusOr<uint64_t> SendWrite(v1::Request request);
  // An error reply becomes a status. A descriptor that came with the reply goes to `descriptor`.
  absl::StatusOr<v1::Reply> Await(uint64_t id, UniqueFd* descriptor = nullptr);
  // Returns once the reply has arrived, even if the call was abandoned or another thread awaited
  // it. If it is interrupted, the call stays open.
  absl::Status AwaitArrival(uint64_t id);
  bool HasReply(uint64_t id);
  // The reply goes to `reply` when it arrives.
  void Abandon(uint64_t id, std::shared_ptr<v1::Reply> reply = nullptr);
  absl::StatusOr<v1::Reply> Call(v1::Request request, UniqueFd* descriptor = nullptr);
  // Calls for a removal until a worker lives to answer, so its caller need not wonder if it was
  // made.
  absl::Status Remove(const v1::Request& request);

  // Send one-way submissions, and return their tickets. The second is as SendWrite.
  absl::StatusOr<uint64_t> Submit(std::span<v1::Command> commands, uint64_t stream,
                                  bool timed = false);
  absl::StatusOr<uint64_t> SubmitWrite(v1::Command command, uint64_t stream);
  // The ticket of the latest submission or upload, or 0.
  uint64_t last_ticket() const { return last_ticket_; }
  // Asks the worker only if it has not already made the answer known.
  absl::StatusOr<v1::WaitResponse> Wait(const WaitOptions& options);
  // For what a stream holds so far. Its failures stay for a later wait.
  absl::Status WaitForStream(uint64_t stream);
  // Asks nobody, and so may be false for work that is over.
  bool IsKnownFinished(uint64_t ticket) const {
    return opened_.transport->AreAllFinished(ticket) || opened_.transport->IsOver(ticket);
  }
  bool IsAllKnownFinished() const { return opened_.transport->AreAllFinished(last_ticket_); }
  // These two are about the writes that name a handle.
  bool HasUnfinishedWrites(uint64_t handle);
  absl::Status AwaitWrites(uint64_t handle);
  // These two are about the writes for which Release has put a handle off.
  bool OwesReleases();
  absl::Status AwaitOwedReleases();

  // ABORTED if the session must be resumed. It asks the worker only after one has died.
  absl::Status CheckNotAborted();
  absl::StatusOr<v1::ResumeSessionResponse> Resume();
  // Resume adds to these.
  LostTickets& lost_tickets() { return lost_tickets_; }

  // Has the next wait or read raise a failure that its own caller could not.
  void KeepFailure(const absl::Status& failure);
  // Gives what the next wait or read would have raised for an abandoned call, in their place.
  absl::Status TakeKeptFailure();
  // Waits for all work with `wait`. It leaves out what the client has heard already, and a fault or
  // an end of the session that cost it no work.
  absl::Status Conclude(absl::FunctionRef<absl::Status()> wait);
  // Never waits, since destructors call it. If the link is busy, or an unfinished write names the
  // handle, it goes before a later request.
  void Release(uint64_t handle);
  // The same for a request as from RequestsToUndo. It is done before the next frame or addition.
  void Undo(v1::Request request);
  // Returns once all has left that would go before a submission.
  absl::Status SendAll();
  // Sends what Release and Undo have put off, if nothing holds it back any more. It never waits.
  void SendWithoutWaiting();
  void Close();
  bool is_closed();

 private:
  struct OpenCall {
    std::optional<Transport::Received> answer;
    // Whether its reply may be the only word of a failure.
    bool raises = false;
    // Whether, if it is abandoned, FinishUndoing waits for it.
    bool makes = false;
    bool abandoned = false;
    std::shared_ptr<v1::Reply> copy;
    // Its request, if that undoes another.
    std::unique_ptr<v1::Request> undo;
  };

  using SendLock = std::unique_lock<std::timed_mutex>;

  absl::StatusOr<uint64_t> Send(v1::Request request, std::optional<v1::Request> to_log);
  // Gives the right to send, once all that must go before a new request has left.
  absl::StatusOr<SendLock> CatchUp();
  // Returns once nothing is left of what abandoned calls have made, or Undo has named.
  absl::Status FinishUndoing();
  // These four are for the holder of `send_mutex_`. The last three return whether there was one.
  absl::Status Flush();
  bool SendNextLostWrite();
  bool SendNextUndo();
  bool SendNextRelease();
  // Whether all work is known to be over, and to have nothing more to say.
  bool IsSettled();
  absl::Status AwaitWritesUntilNone(absl::FunctionRef<uint64_t(const WriteLog&)> next_ticket);

  // The rest are for the holder of `mutex_`, but for the last.
  void ForgetFinishedWrites();
  void QueueUndos(std::vector<v1::Request> requests);
  void NoteResumed(const v1::ResumeSessionResponse& lost);
  // Whether `status` may speak of a worker's death that the session has not got over. The work's
  // own failure may be ABORTED too, as when it waits for a lost event.
  bool IsAboutDeath(const absl::Status& status) const;
  // Returns `status`, which the caller of the request `id` is about to hear.
  absl::Status NoteHeard(uint64_t id, absl::Status status);
  // Reads one reply, or waits for the thread that is reading. Returns whether it read one.
  bool ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline);
  void Deliver(Transport::Received received);
  // Forgets an answer that nobody will take. It keeps the failure, or undoes what was made.
  void Discard(std::map<uint64_t, OpenCall>::iterator call);
  // Whether the work is known to have succeeded, with no more to say of it.
  absl::StatusOr<bool> AwaitSuccess(uint64_t ticket, bool poll);

  OpenedTransport opened_;
  InterruptCheck check_interrupt_;
  PrintedText& printed_;
  OwningProcess owner_;
  LostTickets lost_tickets_;
  // Transport::worker_deaths, when the session was last found to be in order.
  std::atomic<uint64_t> survived_deaths_ = 0;

  // Keeps ids in order. It is taken before `mutex_`.
  std::timed_mutex send_mutex_;
  uint64_t last_id_ = 1;  // 1 opened the session.
  std::atomic<uint64_t> last_ticket_ = 0;
  std::atomic<bool> has_used_streams_ = false;
  // An unanswered request that nothing may follow, or 0: one to resume, which the lost writes
  // follow first, or the wait for those.
  std::atomic<uint64_t> resuming_ = 0;

  std::mutex mutex_;
  std::condition_variable delivered_;
  bool reading_ = false;
  std::map<uint64_t, OpenCall> calls_;
  absl::Status ended_;
  bool closed_ = false;
  std::vector<uint64_t> releases_;
  std::vector<v1::Request> undos_;
  // False only if FinishUndoing has nothing to do. It is read without the mutex.
  std::atomic<bool> is_undoing_ = false;
  // The failure that an abandoned call raised, which the next wait or read raises in its place.
  absl::Status unheard_;
  // The submission whose Request.report_success is unclaimed, or 0.
  uint64_t reporting_ = 0;
  WriteLog writes_;
  // Whether lost writes have been sent since the last request that waits for them.
  bool is_repeating_ = false;
  // The latest request or ticket whose outcome the client has heard.
  uint64_t last_heard_ = 0;
  // Transport::worker_deaths, when the client last heard ABORTED.
  uint64_t heard_deaths_ = 0;
};

}  // namespace kiln
