#include "server/front/listen/unix_socket.h"

#include <chrono>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/child_process.h"
#include "base/log.h"
#include "base/text.h"
#include "kiln/wire/handshake.pb.h"
#include "proto/errors.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

constexpr std::chrono::seconds kHelloTimeout(10);
// These two bound what clients can take of the daemon before they have a session.
constexpr uint32_t kMaxHelloBytes = 64 << 10;
constexpr size_t kMaxHandshakes = 256;

// The bytes of the lock's file that stand for the daemon which has the address, and for the one
// which waits for it. Each later byte is for one that has given it up. All releases must agree on
// these.
constexpr off_t kOwner = 0;
constexpr off_t kSuccessor = 1;
constexpr off_t kMostRetired = 99;

struct flock LockOn(off_t byte, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

// Does not wait.
bool SetLock(const UniqueFd& file, off_t byte, short type) {
  const struct flock lock = LockOn(byte, type);
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

bool IsLockedByAnother(const UniqueFd& file, off_t byte) {
  struct flock holder = LockOn(byte, F_WRLCK);
  return fcntl(file.get(), F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

// No longer than the local socket's path, which is known to fit.
std::filesystem::path RetiredPath(const std::filesystem::path& path, off_t number) {
  return Format("{}.old{}", path.native(), number);
}

// Leaves a file of any other kind alone.
void RemoveSockets(const std::filesystem::path& grpc_socket) {
  for (const std::filesystem::path& path : {grpc_socket, LocalSocketPath(grpc_socket)}) {
    if (std::error_code absent; std::filesystem::is_socket(path, absent)) unlink(path.c_str());
  }
}

// Returns whether the caller has been dealt with.
bool AnswerHello(MessageSocket& caller, const Caller& who, AdapterSet& adapters) {
  wire::LocalHello hello;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = caller.TryReceive(hello, descriptors);
  if (!received.value_or(false)) return !received.ok();

  WorkerGroup::LocalClient local;
  if (!descriptors.empty()) local.views = std::move(descriptors.front());
  descriptors.clear();
  wire::LocalWelcome welcome;
  welcome.set_channel_version(kChannelVersion);
  if (hello.channel_version() == kChannelVersion) {
    // The id of a process in another namespace is 0, and gives no descriptor.
    local.process = OpenProcess(who.process);
    if (auto session = adapters.OpenSession(hello.open_session(), who, std::move(local));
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

absl::StatusOr<std::unique_ptr<UnixSocket>> UnixSocket::Create(std::filesystem::path path,
                                                               std::optional<gid_t> group) {
  // The lock's file stays: removing it would let two daemons lock different files.
  const std::string lock_path = path.native() + ".lock";
  UniqueFd lock(
      open(lock_path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
  if (!lock) return SystemError("cannot make {}", Quoted(lock_path));
  return std::unique_ptr<UnixSocket>(new UnixSocket(std::move(path), group, std::move(lock)));
}

UnixSocket::~UnixSocket() {
  if (!last_path_.empty()) RemoveSockets(last_path_);
  // If the lock cannot be had again, the names are a successor's.
  if (local_ != nullptr && SetLock(lock_, kOwner, F_WRLCK)) RemoveSockets(path_);
}

absl::StatusOr<bool> UnixSocket::TryTake() {
  if (grpc_ != nullptr) return true;
  if (!SetLock(lock_, kOwner, F_WRLCK)) return false;
  const std::filesystem::path scratch = path_.native() + ".new";
  KILN_ASSIGN_OR_RETURN(auto local, Listener::Create(LocalSocketPath(path_), scratch, group_));
  absl::StatusOr<std::unique_ptr<Listener>> grpc = Listener::Create(path_, scratch, group_);
  if (!grpc.ok()) {
    unlink(LocalSocketPath(path_).c_str());
    return grpc.status();
  }
  local_ = std::move(local);
  grpc_ = *std::move(grpc);
  SetLock(lock_, kSuccessor, F_UNLCK);
  return true;
}

absl::Status UnixSocket::StandBy() {
  if (SetLock(lock_, kSuccessor, F_WRLCK)) return absl::OkStatus();
  return FailedPrecondition("another daemon is standing by for {}", Quoted(path_.native()));
}

bool UnixSocket::HasSuccessor() const { return IsLockedByAnother(lock_, kSuccessor); }

bool UnixSocket::HasOtherOwner() const { return IsLockedByAnother(lock_, kOwner); }

std::vector<std::filesystem::path> UnixSocket::Predecessors() const {
  std::vector<std::filesystem::path> paths;
  for (off_t number = 1; number <= kMostRetired; ++number) {
    if (IsLockedByAnother(lock_, kSuccessor + number)) paths.push_back(RetiredPath(path_, number));
  }
  return paths;
}

const std::filesystem::path& UnixSocket::GiveUp() {
  if (!last_path_.empty()) return last_path_;
  // A lock holds the number, so that the name of a daemon which was killed is used again.
  off_t number = 1;
  while (number < kMostRetired && !SetLock(lock_, kSuccessor + number, F_WRLCK)) ++number;
  last_path_ = RetiredPath(path_, number);
  RemoveSockets(last_path_);
  if (link(path_.c_str(), last_path_.c_str()) != 0) {
    kDaemonLog.Warn("{}", SystemError("cannot make {}", Quoted(last_path_.native())).message());
  }
  SetLock(lock_, kOwner, F_UNLCK);
  return last_path_;
}

void UnixSocket::Serve(EventLoop& loop, const Access& access, AdapterSet& adapters,
                       Listener::OnConnection on_grpc_connection) {
  is_serving_ = true;
  grpc_->Serve(loop, std::move(on_grpc_connection));
  local_->Serve(loop, [&loop, &access, &adapters, this](UniqueFd connection, const LocalUser& user,
                                                        pid_t process) {
    Caller who = access.CallerOf(user);
    who.process = static_cast<uint32_t>(process);
    if (handshakes_.size() == kMaxHandshakes) return;
    const auto handshake = handshakes_.emplace(
        handshakes_.end(), MessageSocket(std::move(connection), kMaxHelloBytes));
    handshake->timeout =
        loop.After(kHelloTimeout, [this, handshake] { handshakes_.erase(handshake); });
    handshake->readable =
        loop.WhileReadable(handshake->socket.fd(), [&adapters, this, handshake, who] {
          if (AnswerHello(handshake->socket, who, adapters)) handshakes_.erase(handshake);
        });
  });
}

}  // namespace kiln::front
