#include "server/front/adapter_set.h"

#include <algorithm>
#include <string>
#include <utility>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/wire_limits.h"

namespace kiln::front {
namespace {

bool Matches(const Supervisor& supervisor, std::string_view wanted) {
  const v1::Adapter& adapter = supervisor.adapter();
  return wanted.empty() || wanted == adapter.backend() || wanted == supervisor.name() ||
         absl::EqualsIgnoreCase(wanted, adapter.uuid());
}

}  // namespace

AdapterSet::AdapterSet(EventLoop& loop, v1::ListAdaptersResponse found,
                       const internal::WorkerOptions& options,
                       const Supervisor::StateCallback& on_state_change)
    : listing_(std::move(found)) {
  for (const v1::Adapter& adapter : listing_.adapters()) {
    supervisors_.push_back(std::make_unique<Supervisor>(loop, adapter, options, on_state_change));
  }
  listing_.clear_adapters();
  for (const v1::UnavailableBackend& backend : listing_.unavailable_backends()) {
    Log(supervisors_.empty() ? LogLevel::kWarning : LogLevel::kInfo, "{} is unavailable: {}",
        backend.backend(), backend.reason());
  }
  while (std::ranges::any_of(supervisors_, &Supervisor::is_untried)) loop.RunOnce();
}

v1::ListAdaptersResponse AdapterSet::List() const {
  v1::ListAdaptersResponse listing = listing_;
  for (const auto& supervisor : supervisors_) *listing.add_adapters() = supervisor->adapter();
  return listing;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::OpenSession(
    const v1::OpenSessionRequest& request, UniqueFd client_process) {
  if (request.name().size() > kMaxLabelBytes) {
    return InvalidArgument("a session's name of {} bytes exceeds the limit of {}",
                           request.name().size(), kMaxLabelBytes);
  }
  KILN_ASSIGN_OR_RETURN(Supervisor * supervisor, Choose(request.adapter()));
  NewSession session;
  session.response.set_number(++last_session_);
  *session.response.mutable_adapter() = supervisor->adapter();
  KILN_ASSIGN_OR_RETURN(session.descriptors,
                        supervisor->OpenSession(last_session_, std::move(client_process)));
  Log(LogLevel::kInfo, "session {} {} opened on {}", last_session_, Quoted(request.name()),
      supervisor->name());
  return session;
}

absl::StatusOr<Supervisor*> AdapterSet::Choose(std::string_view wanted) const {
  Supervisor* troubled = nullptr;
  std::vector<std::string> names;
  for (const auto& supervisor : supervisors_) {
    names.push_back(supervisor->name());
    if (!Matches(*supervisor, wanted)) continue;
    if (supervisor->is_working()) return supervisor.get();
    troubled = supervisor.get();
  }
  if (troubled != nullptr) return troubled;  // It may yet start, or else it says why not.
  for (const v1::UnavailableBackend& backend : listing_.unavailable_backends()) {
    if (wanted.substr(0, wanted.find(':')) == backend.backend()) {
      return NotFound("there is no adapter {}: {}", Quoted(wanted), backend.reason());
    }
  }
  return NotFound("there is no adapter {}; the daemon has: {}", Quoted(wanted),
                  absl::StrJoin(names, ", "));
}

void AdapterSet::Stop() {
  for (const auto& supervisor : supervisors_)
    supervisor->Stop(Unavailable("the daemon is stopping"));
}

}  // namespace kiln::front
