#include "server/front/listener.h"

#include <chrono>
#include <utility>

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/address.h"

namespace kiln::front {
namespace {

constexpr std::chrono::milliseconds kAcceptRetryDelay(100);

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Create(const std::filesystem::path& path,
                                                           std::optional<gid_t> group) {
  KILN_ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(path));
  std::error_code absent;
  if (const auto found = std::filesystem::symlink_status(path, absent);
      std::filesystem::exists(found) && !std::filesystem::is_socket(found)) {
    return FailedPrecondition("{} exists, and is not a socket", Quoted(path.native()));
  }
  unlink(path.c_str());
  std::unique_ptr<Listener> listener(
      new Listener(path, UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))));
  const int fd = listener->socket_.get();
  if (fd < 0 || bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(fd, SOMAXCONN) != 0) {
    return SystemError("cannot listen on {}", Quoted(path.native()));
  }
  // The umask has kept it private so far.
  if (group && (lchown(path.c_str(), -1, *group) != 0 ||
                chmod(path.c_str(), S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP) != 0)) {
    return SystemError("cannot give {} to group {}", Quoted(path.native()), *group);
  }
  return listener;
}

void Listener::Serve(EventLoop& loop, OnConnection on_connection) {
  on_connection_ = std::move(on_connection);
  Watch(loop);
}

void Listener::Watch(EventLoop& loop) {
  accepting_ = loop.WhileReadable(socket_.get(), [&loop, this] { Accept(loop); });
}

void Listener::Accept(EventLoop& loop) {
  UniqueFd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (connection && getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
    on_connection_(std::move(connection), peer);
  } else if (errno != EAGAIN && errno != ECONNABORTED) {
    // The caller stays in the queue, so trying again at once would spin.
    Log(LogLevel::kWarning, "{}", SystemError("cannot accept a client").message());
    accepting_ = loop.After(kAcceptRetryDelay, [&loop, this] { Watch(loop); });
  }
}

}  // namespace kiln::front
