#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/event_loop.h"
#include "kiln/v1/device.pb.h"
#include "server/front/access.h"
#include "server/front/supervisor.h"

namespace kiln::front {

// The daemon's adapters, each under its supervisor. It belongs to its loop's thread.
class AdapterSet {
 public:
  struct NewSession {
    v1::OpenSessionResponse response;
    // What the client's Channel::Open takes. The session ends when that channel closes.
    std::vector<UniqueFd> descriptors;
  };

  // Starts a worker for each adapter of `found`. It runs the loop until each has started or failed
  // to, so that sessions pass over an adapter that never worked; but only for a few seconds.
  AdapterSet(EventLoop& loop, FoundAdapters found, const SupervisorOptions& options,
             const Supervisor::StateCallback& on_state_change);

  v1::ListAdaptersResponse List() const;
  // See Supervisor::OpenSession.
  absl::StatusOr<NewSession> OpenSession(const v1::OpenSessionRequest& request,
                                         const Caller& caller, UniqueFd client_process = {});

  // The operator's calls.
  v1::ListSessionsResponse ListSessions();
  absl::Status EndSession(uint64_t number);
  absl::Status Restart(std::string_view adapter);

  bool has_sessions() const;
  // Refuses new sessions from now on.
  void Drain() { draining_ = true; }
  // Ends every session and worker too.
  void Stop();

 private:
  // Only its unavailable back ends: the supervisors have the rest.
  v1::ListAdaptersResponse listing_;
  std::vector<v1::Adapter> machine_;
  std::vector<std::unique_ptr<Supervisor>> supervisors_;
  uint64_t last_session_ = 0;
  bool draining_ = false;
};

}  // namespace kiln::front
