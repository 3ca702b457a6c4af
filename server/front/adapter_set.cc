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

std::string NameOf(const v1::Adapter& adapter) {
  return Format("{}:{}", adapter.backend(), adapter.ordinal());
}

bool Matches(const v1::Adapter& adapter, std::string_view wanted) {
  return wanted.empty() || wanted == adapter.backend() || wanted == NameOf(adapter) ||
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
    Log(LogLevel::kInfo, "{} is unavailable: {}", backend.backend(), backend.reason());
  }
}

v1::ListAdaptersResponse AdapterSet::List() const {
  v1::ListAdaptersResponse listing = listing_;
  for (const auto& supervisor : supervisors_) *listing.add_adapters() = supervisor->adapter();
  return listing;
}

absl::StatusOr<AdapterSet::NewSession> AdapterSet::OpenSession(
    const v1::OpenSessionRequest& request) {
  if (request.name().size() > kMaxLabelBytes) {
    return InvalidArgument("a session's name of {} bytes exceeds the limit of {}",
                           request.name().size(), kMaxLabelBytes);
  }
  KILN_ASSIGN_OR_RETURN(Supervisor * supervisor, Choose(request.adapter()));
  NewSession session;
  session.response.set_number(++last_session_);
  *session.response.mutable_adapter() = supervisor->adapter();
  KILN_ASSIGN_OR_RETURN(session.descriptors, supervisor->OpenSession(last_session_));
  Log(LogLevel::kInfo, "session {} {} opened on {}", last_session_, Quoted(request.name()),
      NameOf(supervisor->adapter()));
  return session;
}

absl::StatusOr<Supervisor*> AdapterSet::Choose(std::string_view wanted) const {
  Supervisor* failed = nullptr;
  std::vector<std::string> names;
  for (const auto& supervisor : supervisors_) {
    names.push_back(NameOf(supervisor->adapter()));
    if (!Matches(supervisor->adapter(), wanted)) continue;
    if (supervisor->adapter().state() != v1::Adapter::STATE_FAILED) return supervisor.get();
    failed = supervisor.get();
  }
  if (failed != nullptr) return failed;  // It says why it takes no session.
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
