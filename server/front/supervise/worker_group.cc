#include "server/front/supervise/worker_group.h"

#include <algorithm>
#include <utility>

#include "backends/registry.h"
#include "base/log.h"
#include "proto/adapter_name.h"
#include "proto/errors.h"
#include "server/control/request_log.h"

namespace kiln::front {

WorkerGroup::WorkerGroup(EventLoop& loop, Place place, Meters meters, Callbacks callbacks)
    : loop_(loop),
      adapter_(place.adapter),
      name_(NameOf(adapter_)),
      traits_(*backends::FindTraits(adapter_.backend(), adapter_.architecture())),
      options_(place.options),
      tenant_(place.tenant),
      kind_(place.kind),
      usage_slot_(place.usage_slot),
      meters_(std::move(meters)),
      callbacks_(std::move(callbacks)) {
  status_.set_state(v1::Adapter::STATE_STARTING);
  StartAfter(RestartPolicy::Delay::zero());
}

uint64_t WorkerGroup::device_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [number, session] : sessions_) bytes += session.summary().device_bytes();
  return bytes;
}

absl::StatusOr<std::vector<UniqueFd>> WorkerGroup::OpenSession(const v1::SessionSummary& identity,
                                                               const Caller& caller,
                                                               LocalClient local) {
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
  if (local.process) session.EndWithProcess(loop_, std::move(local.process));
  if (local.views)
    session.view_lease() = std::make_unique<ViewLease>(loop_, std::move(local.views));
  attacher_.Add(number);
  idle_timer_ = {};
  Wake();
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
  KeptSession& kept = entry.mapped();
  v1::SessionSummary summary = kept.summary();
  meters_.Read(kept.meter_slot(), summary);
  meters_.GiveBack(kept.meter_slot());
  orphans_.Add(summary);
  ledger_.Forget(session);
  attacher_.Remove(session);
  if (kept.view_lease()) tenant_.KeepViews(std::move(kept.view_lease()), kept.Slabs());
  if (!reason.ok()) kept.End(reason);
  const std::string line = Format(
      "session {} ended{}{}; tenant {} had {:.3f} s of kernels, {:.3f} s of copies and at most {} "
      "MiB in it",
      session, reason.ok() ? "" : ": ", reason.message(), summary.tenant(),
      static_cast<double>(summary.kernel_ns()) / 1e9, static_cast<double>(summary.copy_ns()) / 1e9,
      summary.peak_device_bytes() >> 20);
  // Unless the daemon has singled the session out, its end is no news.
  if (absl::IsFailedPrecondition(reason)) {
    kSessionLog.Warn("{}", line);
  } else {
    kSessionLog.Info("{}", line);
  }
  RetireWhenIdle();
  return true;
}

void WorkerGroup::EndSessionsIf(absl::FunctionRef<bool(const Caller&)> test,
                                const absl::Status& reason) {
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    const auto& [number, session] = *next++;
    if (test(session.caller())) EndSession(number, reason);
  }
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
    summary.set_worker_process(status_.worker_process());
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
  if (Clock::now() >= std::max(end, earlier_end)) return;
  internal::ToWorker message;
  message.set_trace_until_ns(Nanoseconds(end.time_since_epoch()));
  Tell(message);
}

void WorkerGroup::Trim() {
  internal::ToWorker message;
  message.set_trim(true);
  if (worker_ && !worker_->is_behind()) Tell(message);
}

void WorkerGroup::Tell(const internal::ToWorker& message) {
  if (!worker_ || status_.state() != v1::Adapter::STATE_SERVING) return;
  worker_->socket().Queue(message);
  worker_->Flush();
}

void WorkerGroup::ShowEntry(const WorkerGroup& asker, const internal::JournalEntry& wanted,
                            MessageSocket& socket) {
  if (!sessions_.contains(wanted.session())) return;
  if (worker_) worker_->ReadMessages();  // As in ListSessions.
  if (const auto found = sessions_.find(wanted.session()); found != sessions_.end()) {
    const bool shares_memory = asker.tenant_.id().key == tenant_.id().key &&
                               kind_ != Kind::kIsolated && asker.kind_ != Kind::kIsolated;
    found->second.Show(wanted, /*with_descriptor=*/shares_memory, socket);
  }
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
    loop_.Post([this, alive = std::weak_ptr(alive_), wanted = message.look_up(),
                descriptor = std::move(descriptor)] mutable {
      if (alive.expired()) return;
      MessageSocket socket(std::move(descriptor));
      callbacks_.look_up(*this, wanted, socket);
    });
  } else if (message.has_spans()) {
    callbacks_.on_spans(*this, std::move(*message.mutable_spans()));
  } else if (message.has_short_of_memory()) {
    callbacks_.on_shortage(*this);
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
    const bool grows = message.keep().device_bytes() != 0;
    keeper->Keep(std::move(*message.mutable_keep()), std::move(descriptor));
    if (grows) callbacks_.on_growth(*this);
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

}  // namespace kiln::front
