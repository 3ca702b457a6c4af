#pragma once

#include <filesystem>
#include <list>
#include <memory>
#include <optional>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "server/front/adapter_set.h"
#include "server/front/listener.h"

namespace kiln::front {

// A Unix address: the socket for gRPC, and the one beside it where local clients get a channel of
// their own.
class UnixSocket {
 public:
  // Fails if another daemon has the path. `group` is as Listener takes it.
  static absl::StatusOr<std::unique_ptr<UnixSocket>> Claim(const std::filesystem::path& path,
                                                           std::optional<gid_t> group);

  void Serve(EventLoop& loop, AdapterSet& adapters, Listener::OnConnection on_grpc_connection);

 private:
  // A client that has connected, and not yet said hello.
  struct Newcomer {
    MessageSocket socket;
    EventLoop::Watch readable;
    EventLoop::Watch timeout;
  };

  UniqueFd lock_;
  std::unique_ptr<Listener> grpc_;
  std::unique_ptr<Listener> local_;
  std::list<Newcomer> newcomers_;
};

}  // namespace kiln::front
