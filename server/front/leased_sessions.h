#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include <absl/container/node_hash_map.h>
#include <absl/functional/any_invocable.h>

#include "base/event_loop.h"
#include "kiln/v1/device.pb.h"
#include "server/front/adapter_set.h"
#include "server/front/relay.h"

namespace kiln::front {

// The sessions of clients that make unary calls, such as grpcurl. Nothing shows when such a client
// has gone, so each session lives on a lease. This belongs to its loop's thread.
class LeasedSessions {
 public:
  using ReplyCallback = absl::AnyInvocable<void(v1::Reply) &&>;

  LeasedSessions(EventLoop& loop, AdapterSet& adapters) : loop_(loop), adapters_(adapters) {}

  absl::StatusOr<v1::OpenSessionResponse> Open(const v1::OpenSessionRequest& request);
  absl::Status Keep(const std::string& secret);
  absl::Status Close(const std::string& secret);

  // Gives `request` an id and passes it to the worker. `done` is always called.
  void Forward(const std::string& secret, v1::Request request, ReplyCallback done);

 private:
  struct Session {
    std::shared_ptr<Relay> relay;
    std::chrono::seconds lease = {};
    EventLoop::Watch expiry;
    uint64_t last_id = 0;
    std::map<uint64_t, ReplyCallback> open_calls;
  };

  absl::StatusOr<Session*> Find(const std::string& secret);
  void Renew(const std::string& secret, Session& session);
  void OnReply(const std::string& secret, v1::Reply reply);

  EventLoop& loop_;
  AdapterSet& adapters_;
  absl::node_hash_map<std::string, Session> sessions_;
};

}  // namespace kiln::front
