#pragma once

#include <filesystem>
#include <list>
#include <memory>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "server/front/adapter_set.h"

namespace kiln::front {

// The daemon's claim on the path of a Unix socket, which gRPC then binds; and the socket beside it,
// where local clients get a channel of their own. Both files go when this is destroyed.
class UnixSocket {
 public:
  // Fails if another daemon has the path: gRPC would replace its socket without asking.
  static absl::StatusOr<std::unique_ptr<UnixSocket>> Claim(const std::filesystem::path& path);
  ~UnixSocket();

  void ServeLocalClients(EventLoop& loop, AdapterSet& adapters);

 private:
  // A client that has connected, and not yet said hello.
  struct Caller {
    MessageSocket socket;
    EventLoop::Watch readable;
    EventLoop::Watch timeout;
  };

  UnixSocket(std::filesystem::path path, UniqueFd lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  void Accept(EventLoop& loop, AdapterSet& adapters);

  std::filesystem::path path_;
  UniqueFd lock_;
  UniqueFd listener_;
  EventLoop::Watch accepting_;
  std::list<Caller> callers_;
};

}  // namespace kiln::front
