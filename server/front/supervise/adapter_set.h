#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "base/event_loop.h"
#include "kiln/v1/device.pb.h"
#include "server/front/supervise/adapter.h"
#include "server/front/supervise/trace_buffer.h"

namespace kiln::front {

// The daemon's adapters. It belongs to its loop's thread.
class AdapterSet {
 public:
  struct NewSession {
    v1::OpenSessionResponse response;
    // What the client's Channel::Open takes. The session ends when that channel closes.
    std::vector<UniqueFd> descriptors;
  };

  // Starts a worker of the tenant `home` for each adapter of `found`. It runs the loop until each
  // has started or failed to, so that sessions pass over an adapter that never worked; but only for
  // a few seconds.
  static absl::StatusOr<std::unique_ptr<AdapterSet>> Start(
      EventLoop& loop, FoundAdapters found, const AdapterOptions& options, const TenantId& home,
      const std::function<void()>& on_state_change);

  // These give what `viewer` may see.
  v1::ListAdaptersResponse List(const Caller& viewer = {.is_operator = true}) const;
  v1::ListAdaptersResponse ListWithLoad(const Caller& viewer = {.is_operator = true});
  v1::ListSessionsResponse ListSessions(const Caller& viewer = {.is_operator = true});
  // Those of the daemons that this one has followed, which the last two count with its own.
  void SetDrainingSessions(v1::ListSessionsResponse sessions) {
    draining_sessions_ = std::move(sessions);
  }
  size_t session_count();

  // Any thread may use this.
  Refusals& refusals() { return refusals_; }
  // See WorkerGroup::OpenSession.
  absl::StatusOr<NewSession> OpenSession(const v1::OpenSessionRequest& request,
                                         const Caller& caller, WorkerGroup::LocalClient local = {});

  // The operator's calls.
  absl::Status EndSession(uint64_t number);
  absl::Status Restart(std::string_view name);
  absl::StatusOr<v1::StartTraceResponse> StartTrace(const v1::StartTraceRequest& request);
  void AbandonTrace(uint64_t trace);
  absl::StatusOr<v1::ReadTraceResponse> ReadTrace(const v1::ReadTraceRequest& request) {
    return trace_.Read(request);
  }

  // See Adapter::Reconfigure. It ends the sessions whose callers are no longer admitted.
  void Reconfigure(const AdapterOptions& options,
                   absl::FunctionRef<bool(const Caller&)> is_admitted);

  bool is_draining() const { return draining_; }
  // Refuses new sessions from now on.
  void Drain() { draining_ = true; }
  // Ends every session and worker too.
  void Stop();

 private:
  AdapterSet() = default;

  // Of every adapter.
  auto groups() { return adapters_ | std::views::transform(&Adapter::groups) | std::views::join; }

  absl::StatusOr<NewSession> Admit(const v1::OpenSessionRequest& request, const Caller& caller,
                                   WorkerGroup::LocalClient local);

  // Only what is true of the daemon: the adapters have the rest.
  v1::ListAdaptersResponse listing_;
  std::vector<v1::Adapter> machine_;
  std::vector<std::unique_ptr<Adapter>> adapters_;
  v1::ListSessionsResponse draining_sessions_;
  Refusals refusals_;
  TraceBuffer trace_;
  uint64_t last_session_ = 0;
  bool draining_ = false;
  bool stopped_ = false;
};

}  // namespace kiln::front
