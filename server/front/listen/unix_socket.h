#pragma once

#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "server/front/listen/listener.h"
#include "server/front/supervise/adapter_set.h"

namespace kiln::front {

// A Unix address: the socket for gRPC, and the one beside it where local clients get a channel of
// their own. Locks on a file beside them say which daemon has the address.
class UnixSocket {
 public:
  // Takes nothing yet. `group` is as Listener takes it.
  static absl::StatusOr<std::unique_ptr<UnixSocket>> Create(std::filesystem::path path,
                                                            std::optional<gid_t> group);
  // Removes its sockets.
  ~UnixSocket();

  // Puts its sockets in the place of any others. False if another daemon has the address.
  absl::StatusOr<bool> TryTake();
  // Lets that daemon see that this one is waiting, until it has the address. Only one can.
  absl::Status StandBy();
  bool HasSuccessor() const;
  bool HasOtherOwner() const;
  // Where the daemons are that have given the address up, and have not exited.
  std::vector<std::filesystem::path> Predecessors() const;

  // Once it has been taken.
  void Serve(EventLoop& loop, const Access& access, AdapterSet& adapters,
             Listener::OnConnection on_grpc_connection);
  bool is_serving() const { return is_serving_; }

  // Lets another daemon take the address, and serves until one does. It returns a second path of
  // its socket for gRPC, which goes on after that.
  const std::filesystem::path& GiveUp();

 private:
  // A client that has connected, and not yet said hello.
  struct Handshake {
    MessageSocket socket;
    EventLoop::Watch readable;
    EventLoop::Watch timeout;
  };

  UnixSocket(std::filesystem::path path, std::optional<gid_t> group, UniqueFd lock)
      : path_(std::move(path)), group_(group), lock_(std::move(lock)) {}

  std::filesystem::path path_;
  std::optional<gid_t> group_;
  UniqueFd lock_;
  // Empty until it is given up.
  std::filesystem::path last_path_;
  bool is_serving_ = false;
  std::unique_ptr<Listener> grpc_;
  std::unique_ptr<Listener> local_;
  std::list<Handshake> handshakes_;
};

}  // namespace kiln::front
