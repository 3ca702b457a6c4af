#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "backends/traits.h"
#include "base/event_loop.h"
#include "server/front/config/options.h"
#include "server/front/supervise/meters.h"
#include "server/front/supervise/orphans.h"
#include "server/front/supervise/restart_policy.h"
#include "server/front/supervise/session_attacher.h"
#include "server/front/supervise/tenant.h"

namespace kiln::front {

// Sessions of one tenant that share a worker, and so its memory and its faults. It keeps that
// worker running while they need it, and blames and restores them when it dies. It belongs to its
// loop's thread, and never waits for the worker. Its worker's life is in worker_group_restarts.cc.
class WorkerGroup {
 public:
  enum class Kind : uint8_t {
    // That of the daemon's own user, whose worker starts with the daemon and shows the adapter's
    // state.
    kHome,
    kTenant,
    kIsolated,
  };

  // Its place on the adapter. The references outlive the group.
  struct Place {
    const v1::Adapter& adapter;
    const AdapterOptions& options;
    Tenant& tenant;
    Kind kind = Kind::kHome;
    // On the tenant's board. The group gives it back.
    uint32_t usage_slot = 0;
  };

  // None may destroy the group.
  struct Callbacks {
    std::function<void()> on_state_change;
    // Answers a ToFront.look_up of `asker`, which may be for a session of any group.
    std::function<void(const WorkerGroup& asker, const internal::JournalEntry& wanted,
                       MessageSocket& socket)>
        look_up;
    std::function<void(const WorkerGroup&, internal::ToFront::Spans)> on_spans;
    // Its sessions hold more device memory than they did; or its worker has found too little.
    std::function<void(const WorkerGroup&)> on_growth;
    std::function<void(const WorkerGroup&)> on_shortage;
  };

  // What a local client comes with. Either may be empty.
  struct LocalClient {
    // A pidfd. The session ends with that process.
    UniqueFd process;
    // See ViewLease.
    UniqueFd views;
  };

  // Starts a worker.
  WorkerGroup(EventLoop& loop, Place place, Meters meters, Callbacks callbacks);
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;
  ~WorkerGroup() { tenant_.board().GiveBack(usage_slot_); }

  Tenant& tenant() const { return tenant_; }
  Kind kind() const { return kind_; }
  const std::string& adapter_name() const { return name_; }
  // It has only the fields that tell of the worker, from `state` to `last_failure`.
  const v1::Adapter& status() const { return status_; }
  // Whether its first worker has neither started nor failed to.
  bool is_untried() const {
    return status_.state() == v1::Adapter::STATE_STARTING && status_.last_failure().empty();
  }
  // Whether its last worker started, even if that has since died.
  bool is_working() const { return working_; }
  // Whether it has neither sessions nor a worker, and starts none until it gets a session.
  bool is_dormant() const { return is_dormant_; }
  bool has_failed() const { return status_.state() == v1::Adapter::STATE_FAILED; }
  // Whether it has failed with a worker that outlives SIGKILL.
  bool has_lingering_worker() const { return has_failed() && worker_ != nullptr; }
  Clock::time_point last_failure_time() const { return last_failure_time_; }
  // Whether its worker has the rights of the daemon's user, since it would not start without them.
  bool has_fallen_back() const { return is_unconfined_; }
  size_t session_count() const { return sessions_.size(); }
  // Of its sessions' pools.
  uint64_t device_bytes() const;

  // Returns what the client's Channel::Open takes. The session ends when that channel closes.
  absl::StatusOr<std::vector<UniqueFd>> OpenSession(const v1::SessionSummary& identity,
                                                    const Caller& caller, LocalClient local);
  // `reason` is OK if its client left. Returns whether there was such a session.
  bool EndSession(uint64_t session, const absl::Status& reason);
  // Ends a session that its client has closed, ahead of the worker. False if it ends none.
  bool EndClosedSession();
  void EndSessionsIf(absl::FunctionRef<bool(const Caller&)> test, const absl::Status& reason);
  void ListSessions(v1::ListSessionsResponse& listing);
  v1::AdapterLoad Load();
  // Has this worker, and any that follows it, send spans.
  void TraceUntil(Deadline end);

  // Its part of a look-up, if it has the session.
  void ShowEntry(const WorkerGroup& asker, const internal::JournalEntry& wanted,
                 MessageSocket& socket);
  // See ToWorker.trim.
  void Trim();

  // Starts a worker, if the group is dormant.
  void Wake();
  // For an operator: replaces the worker, or tries again after the group has failed.
  void Restart();
  // Ends every session with `reason`, and kills the worker for good.
  void Stop(const absl::Status& reason);

 private:
  internal::WorkerOptions OptionsOfWorker() const;
  void StartWorker();
  void Tell(const internal::ToWorker& message);
  // Has the worker end in a while, unless a session comes first.
  void RetireWhenIdle();
  void Retire();
  void FallDormant();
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
  Tenant& tenant_;
  const Kind kind_;
  const uint32_t usage_slot_;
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
  EventLoop::Watch idle_timer_;
  bool working_ = true;
  bool is_retiring_ = false;
  bool is_dormant_ = false;
  bool is_unconfined_ = false;
  Clock::time_point last_failure_time_;
  Clock::time_point ready_since_;
  // For tasks that may outlive it.
  const std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace kiln::front
