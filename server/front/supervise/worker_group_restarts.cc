// How a group starts, replaces and retires its worker, and whom it blames for a death.

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "server/front/supervise/worker_group.h"

namespace kiln::front {
namespace {

// Kernels outside the worker's process cannot crash it, and their faults are reported.
FaultSite SiteOf(const Worker::Death& death, const backends::Traits& traits) {
  if (death.kind == Worker::Death::Kind::kHang) return FaultSite::kEither;
  if (traits.runs_kernels_in_process) {
    // A kernel that strays can also damage what the worker's own code then crashes on.
    const bool is_elsewhere = death.kind == Worker::Death::Kind::kCrash && !death.is_own_crash;
    return is_elsewhere ? FaultSite::kOtherThread : FaultSite::kEither;
  }
  return death.kind == Worker::Death::Kind::kCrash ? FaultSite::kOwnCode : FaultSite::kDevice;
}

}  // namespace

void WorkerGroup::Wake() {
  if (!std::exchange(is_dormant_, false)) return;
  SetState(v1::Adapter::STATE_STARTING);
  StartAfter(RestartPolicy::Delay::zero());
}

void WorkerGroup::Restart() {
  restarts_ = RestartPolicy(options_.max_restart_delay);
  if (is_dormant_) return;
  if (worker_ && status_.state() != v1::Adapter::STATE_FAILED) {
    worker_->Kill(Worker::Death::Kind::kOrdered, "was restarted by an operator");
    return;
  }
  SetState(v1::Adapter::STATE_STARTING);
  StartWorker();
}

void WorkerGroup::Stop(const absl::Status& reason) {
  attacher_.Stop();
  while (!sessions_.empty()) EndSession(sessions_.begin()->first, reason);
  timer_ = idle_timer_ = {};
  is_dormant_ = false;
  // One that lingers has been dealt with, and destroying it would hold up the loop.
  if (status_.worker_process() != 0) worker_.reset();
  working_ = false;
  meters_.ClearSharedBytes();
  status_.set_worker_process(0);
  status_.set_last_failure(reason.message());
  last_failure_time_ = Clock::now();
  SetState(v1::Adapter::STATE_FAILED);
}

void WorkerGroup::SetState(v1::Adapter::State state) {
  status_.set_state(state);
  callbacks_.on_state_change();
}

internal::WorkerOptions WorkerGroup::OptionsOfWorker() const {
  internal::WorkerOptions task = options_.worker;
  task.set_backend(adapter_.backend());
  task.set_ordinal(adapter_.ordinal());
  task.set_uuid(adapter_.uuid());
  task.set_usage_slot(usage_slot_);
  task.set_is_sole(kind_ == Kind::kHome && !options_.has_several_tenants);
  if (is_unconfined_) task.set_is_unconfined(true);
  if (!task.cache_folder().empty()) {
    const std::string all = task.cache_folder() + "/tenants";
    task.add_hidden_paths(all);
    task.set_cache_folder(Format("{}/{}", all, tenant_.id().key));
  }
  return task;
}

void WorkerGroup::StartWorker() {
  absl::StatusOr<std::unique_ptr<Worker>> worker = Worker::Start(
      loop_, OptionsOfWorker(), meters_.memory(), tenant_.board().memory(), watchdog_limit_,
      {.on_message = std::bind_front(&WorkerGroup::OnMessage, this),
       .on_writable = std::bind_front(&SessionAttacher::Send, &attacher_),
       .on_death = std::bind_front(&WorkerGroup::OnDeath, this)});
  if (!worker.ok()) {
    OnFailedStart(std::string(worker.status().message()));
    return;
  }
  worker_ = *std::move(worker);
  status_.set_worker_process(worker_->id());
  timer_ = {};
  if (options_.start_timeout.count() == 0) return;
  timer_ = loop_.After(options_.start_timeout, [this] {
    worker_->Kill(Worker::Death::Kind::kFault,
                  Format("did not start within {} s",
                         std::chrono::duration<double>(options_.start_timeout).count()));
  });
}

void WorkerGroup::OnReady() {
  kAdapterLog.Info("{} ({}) is served by process {} for tenant {}", name_, adapter_.name(),
                   worker_->id(), tenant_.id().name);
  if (is_unconfined_)
    kAccessLog.Warn("the worker of adapter {} is not confined, since it would not start so", name_);
  working_ = true;
  ready_since_ = Clock::now();
  SetState(v1::Adapter::STATE_SERVING);
  TraceUntil(trace_end_);
  timer_ = {};
  attacher_.Start(*worker_);
  RetireWhenIdle();
}

void WorkerGroup::OnDeath(const Worker::Death& death) {
  using enum Worker::Death::Kind;
  timer_ = {};
  status_.set_worker_process(0);
  const bool was_restoring = attacher_.Stop();
  const std::vector<Suspect> suspects = SuspectsAmong(death.flights, SiteOf(death, traits_));
  std::string cause = Format("the worker of adapter {} {}", name_, death.account);
  if (!suspects.empty())
    cause += "; " + Accuse(suspects, std::bind_front(&WorkerGroup::NameOfSession, this));
  if (death.lingers) {
    kAdapterLog.Error("{}", cause);
    Stop(absl::UnavailableError(cause));
    return;
  }
  worker_.reset();
  // Its sessions' slabs remain, and the next worker counts the rest again.
  for (const Resource resource :
       {Resource::kHostBytes, Resource::kCompiles, Resource::kDescriptors}) {
    tenant_.board().Set(usage_slot_, resource, 0);
  }
  if (std::exchange(is_retiring_, false)) {
    kAdapterLog.Info("{}", cause);
    if (sessions_.empty()) return FallDormant();
    SetState(v1::Adapter::STATE_STARTING);
  }
  if (status_.state() != v1::Adapter::STATE_SERVING) {
    if (death.kind == kOrdered) {
      StartAfter(RestartPolicy::Delay::zero());
    } else {
      OnFailedStart(cause);
    }
    return;
  }

  kAdapterLog.Error("{}", cause);
  status_.set_last_failure(cause);
  last_failure_time_ = Clock::now();
  ++tenant_.restarts;
  is_unconfined_ = false;
  SetState(v1::Adapter::STATE_STARTING);
  const bool intended = death.kind == kIntended || death.kind == kOrdered;
  if (!intended) tenant_.NoteFault(Clock::now());
  if (!suspects.empty()) Blame(suspects, death.kind == kHang, cause);
  if (const auto culprit =
          was_restoring && !intended ? attacher_.NoteFailedRestore() : std::nullopt) {
    EndSession(*culprit, FailedPrecondition("the session cannot be restored: {}", cause));
  }
  Interrupt(death, suspects, cause);
  StartAfter(
      restarts_.AfterDeath(Clock::now() - ready_since_,
                           /*provoked=*/intended || was_restoring || !death.flights.empty()));
}

void WorkerGroup::OnFailedStart(const std::string& cause) {
  kAdapterLog.Error("{}", cause);
  status_.set_last_failure(cause);
  last_failure_time_ = Clock::now();
  working_ = false;
  // A driver may need what nobody has foreseen. Where there is no other tenant to keep out, every
  // second try does without confinement.
  is_unconfined_ = !is_unconfined_ && adapter_.is_gpu() && OptionsOfWorker().is_sole() &&
                   !options_.worker.is_unconfined();
  StartAfter(restarts_.AfterFailedStart());
}

void WorkerGroup::StartAfter(std::optional<RestartPolicy::Delay> delay) {
  if (!delay) {
    kAdapterLog.Error("adapter {} is out of service", name_);
    Stop(absl::UnavailableError(status_.last_failure()));
    return;
  }
  delay = std::max(*delay,
                   std::chrono::ceil<RestartPolicy::Delay>(tenant_.next_start() - Clock::now()));
  if (delay->count() != 0) {
    kAdapterLog.Warn("the next worker of adapter {} starts in {} ms", name_, delay->count());
  }
  timer_ = loop_.After(*delay, [this] {
    sessions_.empty() && kind_ != Kind::kHome ? FallDormant() : StartWorker();
  });
}

void WorkerGroup::RetireWhenIdle() {
  if (!sessions_.empty() || OptionsOfWorker().is_sole()) return;
  idle_timer_ =
      loop_.After(kind_ == Kind::kIsolated ? std::chrono::milliseconds() : options_.idle_timeout,
                  [this] { Retire(); });
}

void WorkerGroup::Retire() {
  // One that is starting looks again once it is ready.
  if (!worker_ || status_.state() != v1::Adapter::STATE_SERVING) return;
  is_retiring_ = true;
  attacher_.Stop();
  worker_->Kill(Worker::Death::Kind::kOrdered, "was ended, since it had no session");
}

void WorkerGroup::FallDormant() {
  is_dormant_ = true;
  status_.set_state(v1::Adapter::STATE_SERVING);
  meters_.ClearSharedBytes();
  tenant_.board().Set(usage_slot_, Resource::kDeviceBytes, 0);
  tenant_.board().Set(usage_slot_, Resource::kPinnedBytes, 0);
  callbacks_.on_state_change();
}

void WorkerGroup::Blame(const std::vector<Suspect>& suspects, bool hung, const std::string& cause) {
  // A suspect must still be alone when the watchdog next bites.
  const Clock::time_point now = Clock::now();
  const Deadline end = now + options_.probation + (hung ? watchdog_limit_ : Clock::duration());
  const uint64_t faults = ledger_.NoteFault(suspects, now, end);
  for (const Suspect& suspect : suspects) {
    if (!sessions_.contains(suspect.session)) ledger_.Forget(suspect.session);
  }
  if (options_.max_session_faults == 0 || faults < options_.max_session_faults) return;
  EndSession(suspects.front().session,
             FailedPrecondition(
                 "the session was ended after {} faults of its own (--max-session-faults): {}",
                 faults, cause));
}

void WorkerGroup::Interrupt(const Worker::Death& death, const std::vector<Suspect>& suspects,
                            const std::string& cause) {
  using enum Worker::Death::Kind;
  const std::set<uint64_t> numbers(std::from_range,
                                   suspects | std::views::transform(&Suspect::session));
  const bool is_from_outside = death.kind == kIntended || death.kind == kOrdered;
  const bool is_repeat = !is_from_outside && last_suspects_ == numbers;
  if (!is_from_outside) last_suspects_ = numbers;
  const bool is_certain =
      suspects.size() == 1 && (suspects.front().ran_own_kernels || death.kind == kHang);

  std::map<uint64_t, absl::Status> failures;
  for (auto& [number, session] : sessions_) {
    internal::Interruption interruption;
    interruption.set_cause(cause);
    // With no suspect, as when memory ran out, any session's request may be the cause.
    if (is_repeat && (numbers.empty() || numbers.contains(number))) {
      interruption.set_blame(internal::Interruption::BLAME_REPEATED);
    }
    if (is_certain && numbers.contains(number)) {
      interruption.set_blame(internal::Interruption::BLAME_CERTAIN);
    }
    const absl::Status status = session.OnWorkerDeath(std::move(interruption), death.points);
    if (!status.ok()) failures[number] = status;
  }
  for (const auto& [number, failure] : failures) {
    EndSession(number, FailedPrecondition("the session cannot be restored: {}", failure.message()));
  }
}

std::string WorkerGroup::NameOfSession(uint64_t session) const {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return Format("session {}, which has ended", session);
  const std::string& name = found->second.name();
  return Format("session {}{}", session, name.empty() ? "" : " " + Quoted(Shortened(name, 64)));
}

}  // namespace kiln::front
