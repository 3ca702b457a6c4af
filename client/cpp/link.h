// Not for users.

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/fork.h"
#include "client/cpp/transport.h"
#include "kiln/v1/device.pb.h"

namespace kiln {

// Numbers a session's requests, and matches replies to them. It has no thread: whichever caller is
// waiting reads for all. Thread-safe. In a forked child, every call fails, and nothing touches the
// parent's session.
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

  Link(OpenedTransport opened, InterruptCheck check_interrupt)
      : opened_(std::move(opened)), check_interrupt_(std::move(check_interrupt)) {}
  ~Link();

  const v1::OpenSessionResponse& session() const { return opened_.session; }
  bool uses_shared_memory() const { return opened_.shared_memory; }
  // Comes before any lock, which a fork may have left held.
  absl::Status CheckNotForked() const;

  absl::Status CheckInterrupt() const;

  // Sends a request and returns its id. Unless it is one-way, pass that to Await or Abandon. A
  // one-way request runs if, and only if, this returns its id.
  absl::StatusOr<uint64_t> Send(v1::Request request);
  // An error reply becomes a status. A descriptor that came with the reply goes to `descriptor`.
  absl::StatusOr<v1::Reply> Await(uint64_t id, UniqueFd* descriptor = nullptr);
  // Returns once the reply has arrived, even if the call was abandoned or another thread awaited
  // it. If it is interrupted, the call stays open.
  absl::Status AwaitArrival(uint64_t id);
  bool HasReply(uint64_t id);
  void Abandon(uint64_t id);
  absl::StatusOr<v1::Reply> Call(v1::Request request, UniqueFd* descriptor = nullptr);

  // Sends a one-way submission, and returns its ticket.
  absl::StatusOr<uint64_t> Submit(v1::Command command, uint64_t stream, bool timed = false);
  // Asks the worker only if it has not already made the answer known.
  absl::StatusOr<v1::WaitResponse> Wait(const v1::WaitRequest& request);
  // For what a stream holds so far. Its failures stay for a later wait.
  absl::Status WaitForStream(uint64_t stream);
  // Asks nobody, and so may be false for work that is over.
  bool IsKnownFinished(uint64_t ticket) const { return opened_.transport->IsFinished(ticket); }

  // ABORTED if the session must be resumed. It asks the worker only after one has died.
  absl::Status CheckNotAborted();
  absl::StatusOr<v1::ResumeSessionResponse> Resume();

  // Has the next wait or read raise a failure that its own caller could not.
  void KeepFailure(const absl::Status& failure);
  // Gives what the next wait or read would have raised for an abandoned call, in their place.
  absl::Status TakeKeptFailure();
  // Never waits, since destructors call it. If the link is busy, it goes before the next request.
  void Release(uint64_t handle);
  void Close();

 private:
  struct OpenCall {
    std::optional<Transport::Received> answer;
    // Whether its reply may be the only word of a failure.
    bool raises = false;
    bool abandoned = false;
  };

  // These two are for the holder of `send_mutex_`. The second returns whether there was one.
  absl::Status Flush();
  bool SendNextRelease();
  // Reads one reply, or waits for the thread that is reading. `lock` holds `mutex_`.
  void ReadOrWait(std::unique_lock<std::mutex>& lock, Deadline deadline);
  void Deliver(Transport::Received received);
  // Forgets an answer that nobody will take. It keeps the failure, or releases what was made.
  void Discard(std::map<uint64_t, OpenCall>::iterator call);
  // Whether the work is known to have succeeded, with no more to say of it.
  absl::StatusOr<bool> AwaitSuccess(uint64_t ticket, bool poll);

  OpenedTransport opened_;
  InterruptCheck check_interrupt_;
  OwningProcess owner_;
  // Transport::worker_deaths, when the session was last found to be in order.
  std::atomic<uint64_t> survived_deaths_ = 0;

  // Keeps ids in order. It is taken before `mutex_`.
  std::timed_mutex send_mutex_;
  uint64_t last_id_ = 1;  // 1 opened the session.

  std::mutex mutex_;
  std::condition_variable delivered_;
  bool reading_ = false;
  std::map<uint64_t, OpenCall> calls_;
  absl::Status ended_;
  std::vector<uint64_t> releases_;
  // The failure that an abandoned call raised, which the next wait or read raises in its place.
  absl::Status unheard_;
  // The submission whose Request.report_success is unclaimed, or 0.
  uint64_t reporting_ = 0;
};

}  // namespace kiln
