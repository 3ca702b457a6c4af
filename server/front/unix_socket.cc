#include "server/front/unix_socket.h"

#include <chrono>
#include <utility>
#include <vector>

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/child_process.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/address.h"
#include "proto/errors.h"

namespace kiln::front {
namespace {

constexpr std::chrono::seconds kHelloTimeout(10);
constexpr std::chrono::milliseconds kAcceptRetryDelay(100);

// Nothing if the caller is in another namespace, where its id cannot be seen.
UniqueFd ProcessOf(const MessageSocket& caller) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  getsockopt(caller.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return OpenProcess(peer.pid);
}

// Returns whether the caller has been dealt with.
bool Greet(MessageSocket& caller, AdapterSet& adapters) {
  internal::LocalHello hello;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = caller.TryReceive(hello, descriptors);
  if (!received.value_or(false)) return !received.ok();

  descriptors.clear();
  internal::LocalWelcome welcome;
  welcome.set_channel_version(kChannelVersion);
  if (hello.channel_version() == kChannelVersion) {
    if (auto session = adapters.OpenSession(hello.open_session(), ProcessOf(caller));
        session.ok()) {
      *welcome.mutable_session() = std::move(session->response);
      descriptors = std::move(session->descriptors);
    } else {
      *welcome.mutable_error() = ToProto(session.status());
    }
  }
  // It fits a new socket's buffer. If the caller has gone, its session ends with the descriptors.
  caller.Queue(welcome, std::move(descriptors));
  caller.Flush().IgnoreError();
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UnixSocket>> UnixSocket::Claim(const std::filesystem::path& path) {
  const std::filesystem::path local_path = LocalSocketPath(path);
  KILN_ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(local_path));
  for (const std::filesystem::path& file : {path, local_path}) {
    std::error_code absent;
    if (const auto found = std::filesystem::symlink_status(file, absent);
        std::filesystem::exists(found) && !std::filesystem::is_socket(found)) {
      return FailedPrecondition("{} exists, and is not a socket", Quoted(file.native()));
    }
  }

  // The lock's file stays: removing it would let two daemons lock different files.
  const std::string lock_path = path.native() + ".lock";
  UniqueFd lock(open(lock_path.c_str(), O_CREAT | O_RDONLY | O_CLOEXEC | O_NOFOLLOW, S_IRUSR));
  if (!lock) return SystemError("cannot make {}", Quoted(lock_path));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return FailedPrecondition("another daemon is serving {}", Quoted(path.native()));
  }

  std::unique_ptr<UnixSocket> claim(new UnixSocket(path, std::move(lock)));
  unlink(local_path.c_str());
  claim->listener_ = UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!claim->listener_ ||
      bind(claim->listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
          0 ||
      listen(claim->listener_.get(), SOMAXCONN) != 0) {
    return SystemError("cannot listen on {}", Quoted(local_path.native()));
  }
  return claim;
}

UnixSocket::~UnixSocket() {
  unlink(path_.c_str());
  unlink(LocalSocketPath(path_).c_str());
}

void UnixSocket::ServeLocalClients(EventLoop& loop, AdapterSet& adapters) {
  accepting_ = loop.WhileReadable(listener_.get(), [&, this] { Accept(loop, adapters); });
}

void UnixSocket::Accept(EventLoop& loop, AdapterSet& adapters) {
  UniqueFd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!connection) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // The caller stays in the queue, so trying again at once would spin.
    Log(LogLevel::kWarning, "{}", SystemError("cannot accept a client").message());
    accepting_ = loop.After(kAcceptRetryDelay, [&, this] { ServeLocalClients(loop, adapters); });
    return;
  }
  const auto caller = callers_.emplace(callers_.end(), MessageSocket(std::move(connection)));
  caller->timeout = loop.After(kHelloTimeout, [this, caller] { callers_.erase(caller); });
  caller->readable = loop.WhileReadable(caller->socket.fd(), [&adapters, this, caller] {
    if (Greet(caller->socket, adapters)) callers_.erase(caller);
  });
}

}  // namespace kiln::front
