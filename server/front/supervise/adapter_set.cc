#include "server/front/supervise/adapter_set.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "proto/wire_limits.h"
#include "server/compile/confinement.h"
#include "server/front/supervise/adapter_choice.h"

namespace kiln::front {
namespace {

// Past this, the daemon serves all the same, so that one slow driver does not hide the others.
constexpr std::chrono::seconds kFirstStartPatience(3);

absl::Status Stopping() { return Unavailable("the daemon is stopping"); }

std::vector<const char*> ConfinementGaps(const internal::WorkerOptions& options) {
  if (options.is_unconfined()) return {"workers are not confined (--unconfined)"};
  std::vector<const char*> gaps;
  if (!compile::CanConfine())
    gaps.push_back(
        "this system has no Landlock, so kernels and compilers can open the daemon's files");
  if (!compile::CanFilterSystemCalls())
    gaps.push_back(
        "this system has no seccomp filters, so kernels can reach the daemon's other processes");
  return gaps;
}

// For another daemon's session, of whose tenant only the name is known.
bool MaySee(const Caller& viewer, const v1::SessionSummary& session) {
  return viewer.is_operator || viewer.tenant.name == session.tenant();
}

// To an AdapterLoad or a TenantLoad.
void AddHoldings(const v1::SessionSummary& session, auto& load) {
  load.set_sessions(load.sessions() + 1);
  load.set_device_bytes(load.device_bytes() + session.device_bytes());
  load.set_host_bytes(load.host_bytes() + session.host_bytes());
}

}  // namespace

absl::StatusOr<std::unique_ptr<AdapterSet>> AdapterSet::Start(
    EventLoop& loop, FoundAdapters found, const AdapterOptions& options, const TenantId& home,
    const std::function<void()>& on_state_change) {
  std::unique_ptr<AdapterSet> set(new AdapterSet());
  const WorkerGroup::Callbacks callbacks = {
      .on_state_change = on_state_change,
      .look_up =
          [&self = *set](const WorkerGroup& asker, const internal::JournalEntry& wanted,
                         MessageSocket& socket) {
            for (WorkerGroup& group : self.groups()) group.ShowEntry(asker, wanted, socket);
          },
      .on_spans =
          [&self = *set](const WorkerGroup& group, internal::ToFront::Spans spans) {
            for (v1::Span& span : *spans.mutable_spans()) span.set_tenant(group.tenant().id().name);
            self.trace_.Add(group.adapter_name(), std::move(spans));
          }};
  for (const v1::Adapter& adapter : found.listing.adapters()) {
    KILN_ASSIGN_OR_RETURN(set->adapters_.emplace_back(),
                          Adapter::Create(loop, adapter, options, home, callbacks));
  }
  for (const v1::UnavailableBackend& backend : found.listing.unavailable_backends()) {
    kAdapterLog.Info("{} is unavailable: {}", backend.backend(), backend.reason());
  }
  if (set->adapters_.empty()) kAdapterLog.Warn("there is no adapter; `kiln doctor` says why");
  set->machine_ = std::move(found.machine);
  set->listing_ = std::move(found.listing);
  set->listing_.clear_adapters();
  set->listing_.set_version(kVersion);
  for (const char* gap : ConfinementGaps(options.worker)) {
    set->listing_.add_confinement_gaps(gap);
    kAccessLog.Warn("{}", gap);
  }

  bool patient = true;
  const EventLoop::Watch timer = loop.After(kFirstStartPatience, [&] { patient = false; });
  while (patient && std::ranges::any_of(set->groups(), &WorkerGroup::is_untried)) loop.RunOnce();
  return set;
}

v1::ListAdaptersResponse AdapterSet::List(const Caller& viewer) const {
  v1::ListAdaptersResponse listing = listing_;
  for (const auto& adapter : adapters_) {
    *listing.add_adapters() = adapter->Describe(viewer);
    if (!adapter->groups().front().has_fallen_back() || !adapter->is_working()) continue;
    listing.add_confinement_gaps(
        Format("the worker of {} is not confined, since it would not start so", adapter->name()));
  }
  return listing;
}

v1::ListAdaptersResponse AdapterSet::ListWithLoad(const Caller& viewer) {
  v1::ListAdaptersResponse listing = List(viewer);
  for (const auto& [adapter, listed] : std::views::zip(adapters_, *listing.mutable_adapters())) {
    v1::AdapterLoad& load = *listed.mutable_load() = adapter->Load(viewer);
    for (const v1::SessionSummary& session : draining_sessions_.sessions()) {
      if (session.adapter() != adapter->name()) continue;
      AddHoldings(session, load);
      load.set_queued_submissions(load.queued_submissions() + session.queued_submissions());
      if (!MaySee(viewer, session) || session.tenant().empty()) continue;
      const auto found =
          std::ranges::find(*load.mutable_tenants(), session.tenant(), &v1::TenantLoad::tenant);
      v1::TenantLoad& part = found != load.mutable_tenants()->end() ? *found : *load.add_tenants();
      part.set_tenant(session.tenant());
      AddHoldings(session, part);
    }
  }
  return listing;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::OpenSession(
    const v1::OpenSessionRequest& request, const Caller& caller, WorkerGroup::LocalClient local) {
  absl::StatusOr<NewSession> session = Admit(request, caller, std::move(local));
  if (!session.ok()) {
    refusals_.Count(session.status());
    kSessionLog.Debug("a session was refused: {}", session.status().message());
  }
  return session;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::Admit(const v1::OpenSessionRequest& request,
                                                         const Caller& caller,
                                                         WorkerGroup::LocalClient local) {
  if (draining_) return Stopping();
  if (request.name().size() > kMaxLabelBytes) {
    return InvalidArgument("a session's name of {} bytes exceeds the limit of {}",
                           request.name().size(), kMaxLabelBytes);
  }
  if (!v1::Priority_IsValid(request.priority())) {
    return InvalidArgument("there is no priority {}", std::to_underlying(request.priority()));
  }
  absl::InlinedVector<bool, 16> working;
  for (const auto& adapter : adapters_) working.push_back(adapter->is_working());
  KILN_ASSIGN_OR_RETURN(const Choice choice,
                        ChooseAdapter(request, {List(caller), working, machine_}));
  Adapter& adapter = *adapters_[choice.index];
  NewSession session;
  session.response.set_warning(choice.warning);
  session.response.set_number(++last_session_);
  *session.response.mutable_adapter() = adapter.Describe(caller);
  session.response.set_tenant(caller.tenant.name);
  v1::SessionSummary identity;
  identity.set_tenant(caller.tenant.name);
  identity.set_isolated(request.isolated());
  identity.set_priority(request.priority());
  identity.set_number(last_session_);
  identity.set_adapter(adapter.name());
  identity.set_name(request.name());
  identity.set_user(caller.user);
  identity.set_process(caller.process);
  identity.set_peer(caller.peer);
  KILN_ASSIGN_OR_RETURN(session.descriptors,
                        adapter.OpenSession(identity, caller, std::move(local), trace_.end()));
  trace_.NameSession(last_session_, request.name());
  kSessionLog.Info("session {} {} opened on {} by {}", last_session_, Quoted(request.name()),
                   adapter.name(), Quoted(caller.user.empty() ? caller.peer : caller.user));
  return session;
}

v1::ListSessionsResponse AdapterSet::ListSessions(const Caller& viewer) {
  v1::ListSessionsResponse listing;
  for (WorkerGroup& group : groups()) {
    if (viewer.Sees(group.tenant().id())) group.ListSessions(listing);
  }
  std::ranges::sort(*listing.mutable_sessions(), {}, &v1::SessionSummary::number);
  for (const v1::SessionSummary& session : draining_sessions_.sessions()) {
    if (MaySee(viewer, session)) *listing.add_sessions() = session;
  }
  return listing;
}

absl::Status AdapterSet::EndSession(uint64_t number) {
  for (WorkerGroup& group : groups()) {
    if (group.EndSession(number, absl::CancelledError("an operator ended the session"))) {
      return absl::OkStatus();
    }
  }
  return NotFound("there is no session {}", number);
}

absl::Status AdapterSet::Restart(std::string_view name) {
  if (stopped_) return Stopping();
  for (const auto& adapter : adapters_) {
    if (name == adapter->name() || absl::EqualsIgnoreCase(name, adapter->uuid())) {
      std::ranges::for_each(adapter->groups(), &WorkerGroup::Restart);
      return absl::OkStatus();
    }
  }
  return NotFound("there is no adapter {}; give a UUID, or one of: {}", Quoted(name),
                  absl::StrJoin(adapters_ | std::views::transform(&Adapter::name), ", "));
}

absl::StatusOr<v1::StartTraceResponse> AdapterSet::StartTrace(
    const v1::StartTraceRequest& request) {
  KILN_ASSIGN_OR_RETURN(v1::StartTraceResponse response, trace_.Start(request));
  for (const v1::SessionSummary& session : ListSessions().sessions()) {
    if (session.draining_at().empty()) trace_.NameSession(session.number(), session.name());
  }
  for (WorkerGroup& group : groups()) group.TraceUntil(trace_.end());
  return response;
}

void AdapterSet::AbandonTrace(uint64_t trace) {
  if (!trace_.Abandon(trace)) return;
  for (WorkerGroup& group : groups()) group.TraceUntil(Clock::now());
}

void AdapterSet::Reconfigure(const AdapterOptions& options,
                             absl::FunctionRef<bool(const Caller&)> is_admitted) {
  for (const auto& adapter : adapters_) adapter->Reconfigure(options);
  for (WorkerGroup& group : groups()) {
    group.EndSessionsIf(
        std::not_fn(is_admitted),
        absl::UnauthenticatedError("the session's token or certificate is no longer valid"));
  }
}

size_t AdapterSet::session_count() {
  return std::ranges::fold_left(groups() | std::views::transform(&WorkerGroup::session_count),
                                size_t{0}, std::plus());
}

void AdapterSet::Stop() {
  draining_ = stopped_ = true;
  for (WorkerGroup& group : groups()) group.Stop(Stopping());
}

}  // namespace kiln::front
