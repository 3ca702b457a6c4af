#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/event_loop.h"
#include "base/spin.h"
#include "kiln/internal/control.pb.h"
#include "server/worker/objects/workspace.h"
#include "server/worker/session/idle_spin.h"
#include "server/worker/session/probation.h"
#include "server/worker/session/session.h"
#include "server/worker/session/span_sender.h"

namespace kiln::worker {

// The one thread that serves every session of an adapter, in turn. It spins while it expects work
// soon, naps while the device is busy for long, and sleeps when there is nothing to do.
class Executor {
 public:
  // Both must outlive it.
  Executor(const Services& services, const Registry& registry);

  // Returns OK when the front has gone, and an error when the context is lost. The process must
  // then exit without destroying anything: the device may be stuck, and the journal must stay.
  absl::Status Run();

 private:
  // Returns whether anything happened.
  absl::StatusOr<bool> ServeSessions();
  // Whether the device has work.
  bool IsBusy() const;
  void Rest(Spinner& quiet);

  void SendSpans();
  void ReadFromFront();
  absl::Status Attach(const internal::ToWorker::Attach& attach, std::vector<UniqueFd> descriptors);
  absl::StatusOr<std::unique_ptr<Workspace>> MakeWorkspace(
      const internal::ToWorker::Attach& attach) const;
  // The same, with addresses that no other session has.
  absl::StatusOr<std::unique_ptr<Workspace>> StartWorkspace(
      const internal::ToWorker::Attach& attach) const;
  absl::Status Restore(internal::ToWorker::Restore& more);
  absl::Status ReportAttached(uint64_t session);
  // Ends a session that could not be taken on; or the worker, if its context is the cause.
  void GiveUp(uint64_t session, const absl::Status& failure);
  // Null if it has ended.
  Session* FindSession(uint64_t number) const;

  const Services& services_;
  const Registry& registry_;
  const Clock::duration spin_while_busy_;
  IdleSpin idle_spin_;
  EventLoop::Watch front_watch_;
  // What Run returns, once that is known.
  std::optional<absl::Status> end_;
  bool serving_ = false;
  SpanSender spans_{services_.loop, services_.front};
  Clock::time_point spans_due_;
  Clock::time_point trim_due_;
  // Of the session that the front will attach next.
  std::vector<KeptEntry> entries_;
  std::vector<std::shared_ptr<Session>> sessions_;
  Probation probation_;
};

}  // namespace kiln::worker
