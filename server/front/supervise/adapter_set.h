#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <ranges>
#include <string_view>
#include <vector>

#include "base/event_loop.h"
#include "kiln/v1/device.pb.h"
#include "server/front/supervise/adapter.h"
#include "server/front/supervise/trace_buffer.h"

namespace kiln::front {

// Whoever opens a session, as in v1::SessionSummary.
struct Caller {
  std::string user;
  uint32_t process = 0;
  std::string peer;
  // What the caller has proved to be. Sessions share assets only if this is the same.
  std::string identity;
};

// The daemon's adapters. It belongs to its loop's thread.
class AdapterSet {
 public:
  struct NewSession {
    v1::OpenSessionResponse response;
    // What the client's Channel::Open takes. The session ends when that channel closes.
    std::vector<UniqueFd> descriptors;
  };

  // Starts a worker for each adapter of `found`. It runs the loop until each has started or failed
  // to, so that sessions pass over an adapter that never worked; but only for a few seconds.
  static absl::StatusOr<std::unique_ptr<AdapterSet>> Start(
      EventLoop& loop, FoundAdapters found, const AdapterOptions& options,
      const std::function<void()>& on_state_change);

  v1::ListAdaptersResponse List() const;
  v1::ListAdaptersResponse ListWithLoad();
  // Any thread may use this.
  Refusals& refusals() { return refusals_; }
  // See WorkerGroup::OpenSession.
  absl::StatusOr<NewSession> OpenSession(const v1::OpenSessionRequest& request,
                                         const Caller& caller, UniqueFd client_process = {});

  // The operator's calls.
  v1::ListSessionsResponse ListSessions();
  absl::Status EndSession(uint64_t number);
  absl::Status Restart(std::string_view name);
  absl::StatusOr<v1::StartTraceResponse> StartTrace(const v1::StartTraceRequest& request);
  void AbandonTrace(uint64_t trace);
  absl::StatusOr<v1::ReadTraceResponse> ReadTrace(const v1::ReadTraceRequest& request) {
    return trace_.Read(request);
  }

  bool has_sessions();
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
                                   UniqueFd client_process);

  // Only its version and unavailable back ends: the adapters have the rest.
  v1::ListAdaptersResponse listing_;
  std::vector<v1::Adapter> machine_;
  std::deque<Adapter> adapters_;
  Refusals refusals_;
  TraceBuffer trace_;
  uint64_t last_session_ = 0;
  bool draining_ = false;
  bool stopped_ = false;
};

}  // namespace kiln::front
