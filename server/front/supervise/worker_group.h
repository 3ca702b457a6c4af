#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/traits.h"
#include "base/event_loop.h"
#include "server/front/config/options.h"
#include "server/front/supervise/meters.h"
#include "server/front/supervise/orphans.h"
#include "server/front/supervise/restart_policy.h"
#include "server/front/supervise/session_attacher.h"

namespace kiln::front {

// Sessions that share a worker, and so its memory and its faults. It keeps that worker running, and
// blames and restores them when it dies. It belongs to its loop's thread, and never waits for the
// worker.
class WorkerGroup {
 public:
  struct Callbacks {
    std::function<void()> on_state_change;
    // Answers a ToFront.look_up, which may be for a session of any group.
    std::function<void(const internal::JournalEntry& wanted, MessageSocket& socket)> look_up;
    std::function<void(const std::string& adapter, internal::ToFront::Spans)> on_spans;
  };

  // Starts a worker. `adapter` and `options` outlive the group.
  WorkerGroup(EventLoop& loop, const v1::Adapter& adapter, const AdapterOptions& options,
              Meters meters, Callbacks callbacks);
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;

  const std::string& adapter_name() const { return name_; }
  // It has only the fields that tell of the worker, from `state` to `last_failure`.
  const v1::Adapter& status() const { return status_; }
  // Whether its first worker has neither started nor failed to.
  bool is_untried() const {
    return status_.state() == v1::Adapter::STATE_STARTING && status_.last_failure().empty();
  }
  // Whether its last worker started, even if that has since died.
  bool is_working() const { return working_; }
  size_t session_count() const { return sessions_.size(); }

  // Returns what the client's Channel::Open takes. The session ends when that channel closes, or
  // with `client_process`, a pidfd, if there is one. `caller` is as in ToWorker.Attach.
  absl::StatusOr<std::vector<UniqueFd>> OpenSession(const v1::SessionSummary& identity,
                                                    const std::string& caller,
                                                    UniqueFd client_process);
  // `reason` is OK if its client left. Returns whether there was such a session.
  bool EndSession(uint64_t session, const absl::Status& reason);
  // Ends a session that its client has closed, ahead of the worker. False if it ends none.
  bool EndClosedSession();
  void ListSessions(v1::ListSessionsResponse& listing);
  v1::AdapterLoad Load();
  // Has this worker, and any that follows it, send spans.
  void TraceUntil(Deadline end);

  // Its part of a look-up, if it has the session.
  void ShowEntry(const internal::JournalEntry& wanted, MessageSocket& socket);

  // For an operator: replaces the worker, or tries again after the group has failed.
  void Restart();
  // Ends every session with `reason`, and kills the worker for good.
  void Stop(const absl::Status& reason);

 private:
  void StartWorker();
  void SetState(v1::Adapter::State state);
  void OnMessage(internal::ToFront message, UniqueFd descriptor);
  void OnReady();

  void OnDeath(const Worker::Death& death);
  void OnFailedStart(const std::string& cause);
  void StartAfter(std::optional<RestartPolicy::Delay> delay);
  void Blame(const std::vector<Suspect>& suspects, bool hung, const std::string& cause);
  void Interrupt(const Worker::Death& death, const std::vector<Suspect>& suspects,
                 const std::string& cause);
  std::string NameOfSession(uint64_t session) const;

  EventLoop& loop_;
  const v1::Adapter& adapter_;
  const std::string name_;
  const backends::Traits& traits_;
  const AdapterOptions& options_;
  const std::chrono::milliseconds watchdog_limit_ = options_.watchdog.value_or(traits_.watchdog);
  Meters meters_;
  Callbacks callbacks_;
  v1::Adapter status_;
  Deadline trace_end_;
  KeptSessions sessions_;
  FaultLedger ledger_;
  SessionAttacher attacher_{loop_, sessions_, ledger_, options_.start_timeout};
  RestartPolicy restarts_{options_.max_restart_delay};

  // The sessions that were suspected of the last death, unless that came from outside.
  std::optional<std::set<uint64_t>> last_suspects_;

  std::unique_ptr<Worker> worker_;
  Orphans orphans_{loop_, worker_, options_.orphan_timeout};
  // Until the next try at starting, or until a start is given up.
  EventLoop::Watch timer_;
  bool working_ = true;
  Clock::time_point ready_since_;
};

}  // namespace kiln::front
