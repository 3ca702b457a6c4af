#include "server/front/adapter_set.h"

#include <algorithm>
#include <string>
#include <utility>

#include <absl/container/inlined_vector.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/wire_limits.h"
#include "server/front/adapter_choice.h"

namespace kiln::front {

AdapterSet::AdapterSet(EventLoop& loop, FoundAdapters found, const internal::WorkerOptions& options,
                       const Supervisor::StateCallback& on_state_change)
    : listing_(std::move(found.listing)), machine_(std::move(found.machine)) {
  const auto look_up = [this](const internal::Record& wanted, MessageSocket& socket) {
    for (const auto& supervisor : supervisors_) supervisor->ShowRecord(wanted, socket);
  };
  for (const v1::Adapter& adapter : listing_.adapters()) {
    supervisors_.push_back(
        std::make_unique<Supervisor>(loop, adapter, options, on_state_change, look_up));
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
  absl::InlinedVector<bool, 16> working;
  for (const auto& supervisor : supervisors_) working.push_back(supervisor->is_working());
  KILN_ASSIGN_OR_RETURN(const Choice choice, ChooseAdapter(request, {List(), working, machine_}));
  Supervisor* supervisor = supervisors_[choice.index].get();
  NewSession session;
  session.response.set_warning(choice.warning);
  session.response.set_number(++last_session_);
  *session.response.mutable_adapter() = supervisor->adapter();
  KILN_ASSIGN_OR_RETURN(session.descriptors,
                        supervisor->OpenSession(last_session_, std::move(client_process)));
  Log(LogLevel::kInfo, "session {} {} opened on {}", last_session_, Quoted(request.name()),
      supervisor->name());
  return session;
}

void AdapterSet::Stop() {
  for (const auto& supervisor : supervisors_)
    supervisor->Stop(Unavailable("the daemon is stopping"));
}

}  // namespace kiln::front
