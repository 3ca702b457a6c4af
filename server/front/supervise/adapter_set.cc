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
#include "server/front/supervise/adapter_choice.h"

namespace kiln::front {
namespace {

// Past this, the daemon serves all the same, so that one slow driver does not hide the others.
constexpr std::chrono::seconds kFirstStartPatience(3);

absl::Status Stopping() { return Unavailable("the daemon is stopping"); }

}  // namespace

absl::StatusOr<std::unique_ptr<AdapterSet>> AdapterSet::Start(
    EventLoop& loop, FoundAdapters found, const AdapterOptions& options,
    const std::function<void()>& on_state_change) {
  std::unique_ptr<AdapterSet> set(new AdapterSet());
  const WorkerGroup::Callbacks callbacks = {
      .on_state_change = on_state_change,
      .look_up =
          [&self = *set](const internal::JournalEntry& wanted, MessageSocket& socket) {
            for (WorkerGroup& group : self.groups()) group.ShowEntry(wanted, socket);
          },
      .on_spans = std::bind_front(&TraceBuffer::Add, &set->trace_)};
  for (const v1::Adapter& adapter : found.listing.adapters()) {
    KILN_ASSIGN_OR_RETURN(Meters meters, Meters::Create());
    set->adapters_.emplace_back(loop, adapter, options, std::move(meters), callbacks);
  }
  for (const v1::UnavailableBackend& backend : found.listing.unavailable_backends()) {
    kAdapterLog.Info("{} is unavailable: {}", backend.backend(), backend.reason());
  }
  if (set->adapters_.empty()) kAdapterLog.Warn("there is no adapter; `kiln doctor` says why");
  set->machine_ = std::move(found.machine);
  set->listing_ = std::move(found.listing);
  set->listing_.clear_adapters();
  set->listing_.set_version(kVersion);

  bool patient = true;
  const EventLoop::Watch timer = loop.After(kFirstStartPatience, [&] { patient = false; });
  while (patient && std::ranges::any_of(set->groups(), &WorkerGroup::is_untried)) loop.RunOnce();
  return set;
}

v1::ListAdaptersResponse AdapterSet::List() const {
  v1::ListAdaptersResponse listing = listing_;
  for (const Adapter& adapter : adapters_) *listing.add_adapters() = adapter.Describe();
  return listing;
}

v1::ListAdaptersResponse AdapterSet::ListWithLoad() {
  v1::ListAdaptersResponse listing = listing_;
  for (Adapter& adapter : adapters_) {
    *(*listing.add_adapters() = adapter.Describe()).mutable_load() = adapter.Load();
  }
  return listing;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::OpenSession(
    const v1::OpenSessionRequest& request, const Caller& caller, UniqueFd client_process) {
  absl::StatusOr<NewSession> session = Admit(request, caller, std::move(client_process));
  if (!session.ok()) {
    refusals_.Count(session.status());
    kSessionLog.Debug("a session was refused: {}", session.status().message());
  }
  return session;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::Admit(const v1::OpenSessionRequest& request,
                                                         const Caller& caller,
                                                         UniqueFd client_process) {
  if (draining_) return Stopping();
  if (request.name().size() > kMaxLabelBytes) {
    return InvalidArgument("a session's name of {} bytes exceeds the limit of {}",
                           request.name().size(), kMaxLabelBytes);
  }
  absl::InlinedVector<bool, 16> working;
  for (const Adapter& adapter : adapters_) working.push_back(adapter.is_working());
  KILN_ASSIGN_OR_RETURN(const Choice choice, ChooseAdapter(request, {List(), working, machine_}));
  Adapter& adapter = adapters_[choice.index];
  NewSession session;
  session.response.set_warning(choice.warning);
  session.response.set_number(++last_session_);
  *session.response.mutable_adapter() = adapter.Describe();
  v1::SessionSummary identity;
  identity.set_number(last_session_);
  identity.set_adapter(adapter.name());
  identity.set_name(request.name());
  identity.set_user(caller.user);
  identity.set_process(caller.process);
  identity.set_peer(caller.peer);
  KILN_ASSIGN_OR_RETURN(session.descriptors,
                        adapter.OpenSession(identity, caller.identity, std::move(client_process)));
  trace_.NameSession(last_session_, request.name());
  kSessionLog.Info("session {} {} opened on {} by {}", last_session_, Quoted(request.name()),
                   adapter.name(), Quoted(caller.user.empty() ? caller.peer : caller.user));
  return session;
}

v1::ListSessionsResponse AdapterSet::ListSessions() {
  v1::ListSessionsResponse listing;
  for (WorkerGroup& group : groups()) group.ListSessions(listing);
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
  for (Adapter& adapter : adapters_) {
    if (name == adapter.name() || absl::EqualsIgnoreCase(name, adapter.uuid())) {
      std::ranges::for_each(adapter.groups(), &WorkerGroup::Restart);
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
    trace_.NameSession(session.number(), session.name());
  }
  for (WorkerGroup& group : groups()) group.TraceUntil(trace_.end());
  return response;
}

void AdapterSet::AbandonTrace(uint64_t trace) {
  if (!trace_.Abandon(trace)) return;
  for (WorkerGroup& group : groups()) group.TraceUntil(Clock::now());
}

bool AdapterSet::has_sessions() {
  return std::ranges::any_of(groups(),
                             [](const WorkerGroup& group) { return group.session_count() != 0; });
}

void AdapterSet::Stop() {
  draining_ = stopped_ = true;
  for (WorkerGroup& group : groups()) group.Stop(Stopping());
}

}  // namespace kiln::front
