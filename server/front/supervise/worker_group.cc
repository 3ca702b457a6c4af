#include "server/front/supervise/worker_group.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/registry.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/adapter_name.h"
#include "proto/errors.h"
#include "server/control/request_log.h"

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

WorkerGroup::WorkerGroup(EventLoop& loop, const v1::Adapter& adapter, const AdapterOptions& options,
                         Meters meters, Callbacks callbacks)
    : loop_(loop),
      adapter_(adapter),
      name_(NameOf(adapter)),
      traits_(*backends::FindTraits(adapter.backend())),
      options_(options),
      meters_(std::move(meters)),
      callbacks_(std::move(callbacks)) {
  SetState(v1::Adapter::STATE_STARTING);
  StartWorker();
}

absl::StatusOr<std::vector<UniqueFd>> WorkerGroup::OpenSession(const v1::SessionSummary& identity,
                                                               const std::string& caller,
                                                               UniqueFd client_process) {
  if (status_.state() == v1::Adapter::STATE_FAILED) {
    return Unavailable("adapter {} is out of service: {}", name_, status_.last_failure());
  }
  std::vector<UniqueFd> client_descriptors;
  KILN_ASSIGN_OR_RETURN(ChannelAnchor channel, ChannelAnchor::Create(client_descriptors));
  KILN_ASSIGN_OR_RETURN(UniqueFd log, RequestLog::CreateMemory());
  const uint64_t number = identity.number();
  KeptSession& session = sessions_
                             .try_emplace(number, identity, caller, std::move(channel),
                                          std::move(log), meters_.TakeSlot())
                             .first->second;
  if (client_process) session.EndWithProcess(loop_, std::move(client_process));
  attacher_.Add(number);
  return client_descriptors;
}

bool WorkerGroup::EndClosedSession() {
  // Descriptors would pile up in the queue of a worker that takes none.
  if (worker_ && worker_->is_behind()) return false;
  const auto closed = std::ranges::find_if(
      sessions_, [](const auto& entry) { return entry.second.HasClientLeft(); });
  return closed != sessions_.end() && EndSession(closed->first, absl::OkStatus());
}

bool WorkerGroup::EndSession(uint64_t session, const absl::Status& reason) {
  const auto entry = sessions_.extract(session);
  if (entry.empty()) return false;
  meters_.GiveBack(entry.mapped().meter_slot());
  orphans_.Add(entry.mapped().summary());
  ledger_.Forget(session);
  attacher_.Remove(session);
  if (!reason.ok()) entry.mapped().End(reason);
  // Unless the daemon has singled the session out, its end is no news.
  if (absl::IsFailedPrecondition(reason)) {
    kSessionLog.Warn("session {} ended: {}", session, reason.message());
  } else {
    kSessionLog.Info("session {} ended{}{}", session, reason.ok() ? "" : ": ", reason.message());
  }
  return true;
}

void WorkerGroup::ListSessions(v1::ListSessionsResponse& listing) {
  // The worker may have told its clients of changes that are still in the socket.
  if (worker_) worker_->ReadMessages();
  std::map<uint64_t, Flight> oldest_flights;
  for (Flight& flight : worker_ ? worker_->flights() : std::vector<Flight>()) {
    if (flight.kind == Flight::Kind::kSubmitted)
      oldest_flights.try_emplace(flight.session, std::move(flight));
  }
  const Clock::time_point now = Clock::now();
  for (const auto& [number, session] : sessions_) {
    v1::SessionSummary& summary = *listing.add_sessions() = session.summary();
    meters_.Read(session.meter_slot(), summary);
    if (!attacher_.IsAttached(number)) {
      summary.set_activity(v1::SessionSummary::ACTIVITY_RESTORING);
      summary.set_queued_submissions(0);
    }
    if (const auto found = oldest_flights.find(number); found != oldest_flights.end()) {
      summary.set_running(found->second.kernels);
      summary.set_running_ns(Nanoseconds(now - found->second.start));
    }
    summary.set_faults(ledger_.faults(number, now));
    summary.set_suspect(ledger_.probation_left(number, now).count() != 0);
  }
  for (const auto& [number, flight] : oldest_flights) {
    const v1::SessionSummary* orphan = orphans_.Find(number);
    if (orphan == nullptr || flight.kernels.empty()) continue;
    v1::SessionSummary& summary = *listing.add_sessions() = *orphan;
    summary.set_activity(v1::SessionSummary::ACTIVITY_ENDED);
    summary.set_running(flight.kernels);
    summary.set_running_ns(Nanoseconds(now - flight.start));
  }
}

v1::AdapterLoad WorkerGroup::Load() {
  v1::ListSessionsResponse listing;
  ListSessions(listing);
  v1::AdapterLoad load;
  meters_.Read(load);
  load.set_device_bytes(load.shared_bytes());
  load.set_sessions(sessions_.size());
  for (const v1::SessionSummary& session : listing.sessions()) {
    load.set_device_bytes(load.device_bytes() + session.device_bytes());
    load.set_host_bytes(load.host_bytes() + session.host_bytes());
    load.set_queued_submissions(load.queued_submissions() + session.queued_submissions());
  }
  return load;
}

void WorkerGroup::TraceUntil(Deadline end) {
  const Deadline earlier_end = std::exchange(trace_end_, end);
  if (status_.state() != v1::Adapter::STATE_SERVING) return;
  if (Clock::now() >= std::max(end, earlier_end)) return;
  internal::ToWorker message;
  message.set_trace_until_ns(Nanoseconds(end.time_since_epoch()));
  worker_->socket().Queue(message);
  worker_->Flush();
}

void WorkerGroup::ShowEntry(const internal::JournalEntry& wanted, MessageSocket& socket) {
  if (!sessions_.contains(wanted.session())) return;
  if (worker_) worker_->ReadMessages();  // As in ListSessions.
  if (const auto found = sessions_.find(wanted.session()); found != sessions_.end()) {
    found->second.Show(wanted, socket);
  }
}

void WorkerGroup::Restart() {
  restarts_ = RestartPolicy(options_.max_restart_delay);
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
  timer_ = {};
  // One that lingers has been dealt with, and destroying it would hold up the loop.
  if (status_.worker_process() != 0) worker_.reset();
  working_ = false;
  meters_.ClearSharedBytes();
  status_.set_worker_process(0);
  status_.set_last_failure(reason.message());
  SetState(v1::Adapter::STATE_FAILED);
}

void WorkerGroup::SetState(v1::Adapter::State state) {
  status_.set_state(state);
  callbacks_.on_state_change();
}

void WorkerGroup::StartWorker() {
  internal::WorkerOptions task = options_.worker;
  task.set_backend(adapter_.backend());
  task.set_ordinal(adapter_.ordinal());
  task.set_uuid(adapter_.uuid());
  absl::StatusOr<std::unique_ptr<Worker>> worker =
      Worker::Start(loop_, task, meters_.memory(), watchdog_limit_,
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

void WorkerGroup::OnMessage(internal::ToFront message, UniqueFd descriptor) {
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
      callbacks_.look_up(wanted, socket);
    });
  } else if (message.has_spans()) {
    callbacks_.on_spans(name_, std::move(*message.mutable_spans()));
  } else if (message.has_attached()) {
    attacher_.OnAttached(message.attached());
  } else if (message.has_batch()) {
    for (auto& change : *message.mutable_batch()->mutable_changes()) {
      OnMessage(std::move(change), {});
    }
  } else if (message.has_ended()) {
    const internal::ToFront::Ended& ended = message.ended();
    EndSession(ended.session(), ended.has_error() ? FromProto(ended.error()) : absl::OkStatus());
  } else if (KeptSession* keeper = find(message.keep())) {
    keeper->Keep(std::move(*message.mutable_keep()), std::move(descriptor));
  } else if (KeptSession* owner = find(message.set_handle())) {
    owner->SetHasHandle(message.set_handle().key(), message.set_handle().has_handle());
  } else if (KeptSession* changer = find(message.handle_changes())) {
    changer->ChangeHandles(message.handle_changes());
  } else if (KeptSession* forgetter = find(message.forget())) {
    forgetter->Forget(message.forget().key());
  } else if (KeptSession* loser = find(message.lost())) {
    loser->OnLost(message.lost().work());
  } else if (KeptSession* resumed = find(message.resumed())) {
    resumed->OnResumed(message.resumed().last_lost_ticket());
  }
}

void WorkerGroup::OnReady() {
  kAdapterLog.Info("{} ({}) is served by process {}", name_, adapter_.name(), worker_->id());
  working_ = true;
  ready_since_ = Clock::now();
  SetState(v1::Adapter::STATE_SERVING);
  TraceUntil(trace_end_);
  timer_ = {};
  attacher_.Start(*worker_);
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
  status_.set_restarts(status_.restarts() + 1);
  SetState(v1::Adapter::STATE_STARTING);
  const bool intended = death.kind == kIntended || death.kind == kOrdered;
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
  working_ = false;
  StartAfter(restarts_.AfterFailedStart());
}

void WorkerGroup::StartAfter(std::optional<RestartPolicy::Delay> delay) {
  if (!delay) {
    kAdapterLog.Error("adapter {} is out of service", name_);
    Stop(absl::UnavailableError(status_.last_failure()));
    return;
  }
  if (delay->count() != 0) {
    kAdapterLog.Warn("the next worker of adapter {} starts in {} ms", name_, delay->count());
  }
  timer_ = loop_.After(*delay, [this] { StartWorker(); });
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
