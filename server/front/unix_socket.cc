#include "server/front/unix_socket.h"

#include <chrono>
#include <utility>
#include <vector>

#include <sys/file.h>
#include <sys/stat.h>

#include "base/child_process.h"
#include "base/text.h"
#include "proto/address.h"
#include "proto/errors.h"

namespace kiln::front {
namespace {

constexpr std::chrono::seconds kHelloTimeout(10);
// These two bound what clients can take of the daemon before they have a session.
constexpr uint32_t kMaxHelloBytes = 64 << 10;
constexpr size_t kMaxNewcomers = 256;

// Returns whether the caller has been dealt with.
bool Greet(MessageSocket& caller, const ucred& peer, AdapterSet& adapters) {
  internal::LocalHello hello;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = caller.TryReceive(hello, descriptors);
  if (!received.value_or(false)) return !received.ok();

  descriptors.clear();
  internal::LocalWelcome welcome;
  welcome.set_channel_version(kChannelVersion);
  if (hello.channel_version() == kChannelVersion) {
    // The id of a process in another namespace is 0, and gives no descriptor.
    const Caller who = {.user = UserName(peer.uid), .process = static_cast<uint32_t>(peer.pid)};
    if (auto session = adapters.OpenSession(hello.open_session(), who, OpenProcess(peer.pid));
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

absl::StatusOr<std::unique_ptr<UnixSocket>> UnixSocket::Claim(const std::filesystem::path& path,
                                                              std::optional<gid_t> group) {
  auto claim = std::make_unique<UnixSocket>();
  // The lock's file stays: removing it would let two daemons lock different files.
  const std::string lock_path = path.native() + ".lock";
  claim->lock_ =
      UniqueFd(open(lock_path.c_str(), O_CREAT | O_RDONLY | O_CLOEXEC | O_NOFOLLOW, S_IRUSR));
  if (!claim->lock_) return SystemError("cannot make {}", Quoted(lock_path));
  if (flock(claim->lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    return FailedPrecondition("another daemon is serving {}", Quoted(path.native()));
  }
  KILN_ASSIGN_OR_RETURN(claim->local_, Listener::Create(LocalSocketPath(path), group));
  KILN_ASSIGN_OR_RETURN(claim->grpc_, Listener::Create(path, group));
  return claim;
}

void UnixSocket::Serve(EventLoop& loop, AdapterSet& adapters,
                       Listener::OnConnection on_grpc_connection) {
  grpc_->Serve(loop, std::move(on_grpc_connection));
  local_->Serve(loop, [&loop, &adapters, this](UniqueFd connection, const ucred& peer) {
    if (newcomers_.size() == kMaxNewcomers) return;
    const auto newcomer =
        newcomers_.emplace(newcomers_.end(), MessageSocket(std::move(connection), kMaxHelloBytes));
    newcomer->timeout = loop.After(kHelloTimeout, [this, newcomer] { newcomers_.erase(newcomer); });
    newcomer->readable =
        loop.WhileReadable(newcomer->socket.fd(), [&adapters, this, newcomer, peer] {
          if (Greet(newcomer->socket, peer, adapters)) newcomers_.erase(newcomer);
        });
  });
}

}  // namespace kiln::front
