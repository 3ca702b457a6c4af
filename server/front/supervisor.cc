#include "server/front/supervisor.h"

#include <utility>

#include <absl/cleanup/cleanup.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/errors.h"

namespace kiln::front {
namespace {

constexpr int kMaxFailedAttaches = 3;
constexpr std::chrono::milliseconds kHandOverInterval(250);

// Work that takes a GPU a second can take the CPU minutes.
std::chrono::milliseconds DefaultWatchdogLimit(const v1::Adapter& adapter) {
  return std::chrono::minutes(adapter.backend() == "cpu" ? 10 : 1);
}

// The CPU's kernels run within the worker. A GPU's cannot crash it, and their faults are reported.
FaultSite SiteOf(const Worker::Death& death, const v1::Adapter& adapter) {
  if (adapter.backend() == "cpu" || death.kind == Worker::Death::Kind::kHang) {
    return FaultSite::kEither;
  }
  return death.kind == Worker::Death::Kind::kCrash ? FaultSite::kOwnCode : FaultSite::kDevice;
}

double InSeconds(std::chrono::duration<double> time) { return time.count(); }

}  // namespace

Supervisor::Supervisor(EventLoop& loop, v1::Adapter adapter, SupervisorOptions options,
                       StateCallback on_state_change, LookUp look_up)
    : loop_(loop),
      adapter_(std::move(adapter)),
      name_(Format("{}:{}", adapter_.backend(), adapter_.ordinal())),
      options_(std::move(options)),
      watchdog_limit_(options_.watchdog.value_or(DefaultWatchdogLimit(adapter_))),
      on_state_change_(std::move(on_state_change)),
      look_up_(std::move(look_up)) {
  options_.worker.set_backend(adapter_.backend());
  options_.worker.set_ordinal(adapter_.ordinal());
  SetState(v1::Adapter::STATE_STARTING);
  StartWorker();
}

absl::StatusOr<std::vector<UniqueFd>> Supervisor::OpenSession(v1::SessionSummary identity,
                                                              UniqueFd client_process) {
  if (adapter_.state() == v1::Adapter::STATE_FAILED) {
    return Unavailable("adapter {} is out of service: {}", name_, adapter_.last_failure());
  }
  if (sessions_.size() >= options_.max_sessions) {
    return ResourceExhausted("adapter {} has {} sessions, which is the limit (--max-sessions)",
                             name_, sessions_.size());
  }
  std::vector<UniqueFd> client_descriptors;
  KILN_ASSIGN_OR_RETURN(ChannelAnchor channel, ChannelAnchor::Create(client_descriptors));
  const uint64_t number = identity.number();
  identity.set_adapter(name_);
  SessionRecord& session =
      sessions_.try_emplace(number, std::move(identity), std::move(channel)).first->second;
  if (client_process) session.EndWithProcess(loop_, std::move(client_process));
  unhanded_.insert(number);
  if (adapter_.state() == v1::Adapter::STATE_SERVING) HandOver();
  return client_descriptors;
}

bool Supervisor::EndSession(uint64_t session, const absl::Status& reason) {
  const auto entry = sessions_.extract(session);
  if (entry.empty()) return false;
  ledger_.Forget(session);
  unhanded_.erase(session);
  OnAttached(session);
  if (!reason.ok()) entry.mapped().End(reason);
  // Unless the daemon has singled the session out, its end is no news.
  Log(absl::IsFailedPrecondition(reason) ? LogLevel::kWarning : LogLevel::kInfo,
      "session {} ended{}", session, reason.ok() ? "" : Format(": {}", reason.message()));
  return true;
}

void Supervisor::ListSessions(v1::ListSessionsResponse& listing) {
  // The worker may have told its clients of changes that are still in the socket.
  if (worker_) worker_->ReadMessages();
  const Clock::time_point now = Clock::now();
  for (const auto& [number, session] : sessions_) {
    v1::SessionSummary& summary = *listing.add_sessions() = session.Summary();
    summary.set_faults(ledger_.faults(number, now));
    summary.set_suspect(ledger_.probation_left(number, now).count() != 0);
  }
}

void Supervisor::ShowRecord(const internal::Record& wanted, MessageSocket& socket) {
  if (!sessions_.contains(wanted.session())) return;
  if (worker_) worker_->ReadMessages();  // As in ListSessions.
  if (const auto found = sessions_.find(wanted.session()); found != sessions_.end()) {
    found->second.Show(wanted, socket);
  }
}

void Supervisor::Restart() {
  restarts_ = RestartPolicy(options_.max_restart_delay);
  if (worker_ && adapter_.state() != v1::Adapter::STATE_FAILED) {
    worker_->Kill(Worker::Death::Kind::kOrdered, "was restarted by an operator");
    return;
  }
  SetState(v1::Adapter::STATE_STARTING);
  StartWorker();
}

void Supervisor::Stop(const absl::Status& reason) {
  while (!sessions_.empty()) EndSession(sessions_.begin()->first, reason);
  timer_ = hand_over_timer_ = {};
  // One that lingers has been dealt with, and destroying it would hold up the loop.
  if (adapter_.worker_process() != 0) worker_.reset();
  working_ = false;
  adapter_.set_worker_process(0);
  adapter_.set_last_failure(reason.message());
  SetState(v1::Adapter::STATE_FAILED);
}

void Supervisor::SetState(v1::Adapter::State state) {
  adapter_.set_state(state);
  on_state_change_();
}

void Supervisor::StartWorker() {
  absl::StatusOr<std::unique_ptr<Worker>> worker =
      Worker::Start(loop_, options_.worker, watchdog_limit_,
                    {.on_message = std::bind_front(&Supervisor::OnMessage, this),
                     .on_death = std::bind_front(&Supervisor::OnDeath, this)});
  if (!worker.ok()) {
    OnFailedStart(std::string(worker.status().message()));
    return;
  }
  worker_ = *std::move(worker);
  adapter_.set_worker_process(worker_->id());
  timer_ = {};
  if (options_.start_timeout.count() == 0) return;
  timer_ = loop_.After(options_.start_timeout, [this] {
    worker_->Kill(Worker::Death::Kind::kFault,
                  Format("did not start within {} s", InSeconds(options_.start_timeout)));
  });
}

void Supervisor::OnMessage(internal::ToFront message, UniqueFd descriptor) {
  // A message of another kind reads as naming session 0, which there never is.
  const auto find = [this](const auto& change) {
    const auto found = sessions_.find(change.session());
    return found != sessions_.end() ? &found->second : nullptr;
  };
  if (message.has_ready()) {
    OnReady();
  } else if (message.has_look_up()) {
    // The answer reads workers' messages, so it waits until this one has been dealt with.
    loop_.Post([this, wanted = message.look_up(), descriptor = std::move(descriptor)] mutable {
      MessageSocket socket(std::move(descriptor));
      look_up_(wanted, socket);
    });
  } else if (message.has_attached()) {
    OnAttached(message.attached());
  } else if (message.has_batch()) {
    for (auto& change : *message.mutable_batch()->mutable_changes()) {
      OnMessage(std::move(change), {});
    }
  } else if (message.has_ended()) {
    const internal::ToFront::Ended& ended = message.ended();
    EndSession(ended.session(), ended.has_error() ? FromProto(ended.error()) : absl::OkStatus());
  } else if (SessionRecord* keeper = find(message.keep())) {
    keeper->Keep(std::move(*message.mutable_keep()), std::move(descriptor));
  } else if (SessionRecord* holder = find(message.set_handle())) {
    holder->SetHasHandle(message.set_handle().key(), message.set_handle().has_handle());
  } else if (SessionRecord* forgetter = find(message.forget())) {
    forgetter->Forget(message.forget().key());
  } else if (SessionRecord* resumed = find(message.resumed())) {
    resumed->OnResumed(message.resumed().last_lost_ticket());
  }
}

void Supervisor::OnReady() {
  Log(LogLevel::kInfo, "{} ({}) is served by process {}", name_, adapter_.name(), worker_->id());
  working_ = true;
  ready_since_ = Clock::now();
  SetState(v1::Adapter::STATE_SERVING);
  for (const auto& [number, session] : sessions_) unhanded_.insert(number);
  HandOver();
  TimeRestoring();
}

void Supervisor::HandOver() {
  const absl::Cleanup flush = [this] { worker_->Flush(); };
  for (; !unhanded_.empty(); unhanded_.erase(unhanded_.begin())) {
    const uint64_t session = *unhanded_.begin();
    attaching_.try_emplace(session);
    const absl::Status status = sessions_.at(session).HandTo(
        worker_->socket(), ledger_.probation_left(session, Clock::now()));
    if (status.ok()) continue;
    // Descriptors have run out, and come back as the worker takes those that are queued.
    Log(LogLevel::kWarning, "session {} waits for its worker: {}", session, status.message());
    hand_over_timer_ = loop_.After(kHandOverInterval, [this] { HandOver(); });
    return;
  }
  internal::ToWorker serve;
  serve.set_serve(true);
  worker_->socket().Queue(serve);
}

void Supervisor::OnAttached(uint64_t session) {
  if (const auto found = sessions_.find(session); found != sessions_.end()) {
    found->second.OnAttached();
  }
  if (attaching_.erase(session) != 0 && restoring_) TimeRestoring();
}

void Supervisor::TimeRestoring() {
  restoring_ = !attaching_.empty();
  timer_ = {};
  if (!restoring_ || options_.start_timeout.count() == 0) return;
  timer_ = loop_.After(options_.start_timeout, [this] {
    worker_->Kill(Worker::Death::Kind::kFault, Format("did not restore a session within {} s",
                                                      InSeconds(options_.start_timeout)));
  });
}

void Supervisor::OnDeath(const Worker::Death& death) {
  using enum Worker::Death::Kind;
  timer_ = hand_over_timer_ = {};
  adapter_.set_worker_process(0);
  const bool was_restoring = std::exchange(restoring_, false);
  const std::vector<Suspect> suspects = SuspectsAmong(death.flights, SiteOf(death, adapter_));
  std::string cause = Format("the worker of adapter {} {}", name_, death.account);
  if (!suspects.empty())
    cause += "; " + Accuse(suspects, std::bind_front(&Supervisor::NameOf, this));
  if (death.lingers) {
    Log(LogLevel::kError, "{}", cause);
    Stop(absl::UnavailableError(cause));
    return;
  }
  worker_.reset();
  if (adapter_.state() != v1::Adapter::STATE_SERVING) {
    if (death.kind == kOrdered) {
      StartAfter(RestartPolicy::Delay::zero());
    } else {
      OnFailedStart(cause);
    }
    return;
  }

  Log(LogLevel::kError, "{}", cause);
  adapter_.set_last_failure(cause);
  adapter_.set_restarts(adapter_.restarts() + 1);
  SetState(v1::Adapter::STATE_STARTING);
  const bool intended = death.kind == kIntended || death.kind == kOrdered;
  if (!suspects.empty()) Blame(suspects, death.kind == kHang, cause);
  if (was_restoring && !intended) EndSessionThatKillsWorkers(cause);
  for (auto& [number, session] : sessions_) session.OnWorkerDeath(cause);
  StartAfter(
      restarts_.AfterDeath(Clock::now() - ready_since_,
                           /*provoked=*/intended || was_restoring || !death.flights.empty()));
}

void Supervisor::OnFailedStart(const std::string& cause) {
  Log(LogLevel::kError, "{}", cause);
  adapter_.set_last_failure(cause);
  working_ = false;
  StartAfter(restarts_.AfterFailedStart());
}

void Supervisor::StartAfter(std::optional<RestartPolicy::Delay> delay) {
  if (!delay) {
    Log(LogLevel::kError, "adapter {} is out of service", name_);
    Stop(absl::UnavailableError(adapter_.last_failure()));
    return;
  }
  if (delay->count() != 0) {
    Log(LogLevel::kWarning, "the next worker of adapter {} starts in {} ms", name_, delay->count());
  }
  timer_ = loop_.After(*delay, [this] { StartWorker(); });
}

void Supervisor::Blame(const std::vector<Suspect>& suspects, bool hung, const std::string& cause) {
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

void Supervisor::EndSessionThatKillsWorkers(const std::string& cause) {
  // Workers take sessions on in order, so the first that is left is the one that it died at.
  if (attaching_.empty() || ++attaching_.begin()->second < kMaxFailedAttaches) return;
  EndSession(attaching_.begin()->first,
             FailedPrecondition("the session cannot be restored: {}", cause));
}

std::string Supervisor::NameOf(uint64_t session) const {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return Format("session {}, which has ended", session);
  const std::string& name = found->second.name();
  return Format("session {}{}", session, name.empty() ? "" : " " + Quoted(Shortened(name, 64)));
}

}  // namespace kiln::front
