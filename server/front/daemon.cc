#include "server/front/daemon.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/allocator.h"
#include "base/child_process.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/address.h"
#include "server/front/adapter_choice.h"
#include "server/front/adapter_set.h"
#include "server/front/grpc_server.h"
#include "server/front/leased_sessions.h"
#include "server/front/unix_socket.h"

namespace kiln::front {
namespace {

using UnixSockets = std::vector<std::unique_ptr<UnixSocket>>;

// Workers inherit all of this.
void PrepareProcess() {
  // Whoever can connect can run code as this user, so sockets and the cache are the owner's alone.
  umask(S_IRWXG | S_IRWXO);
  // The front holds a descriptor for each slab of each session.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

uint64_t MaxOpenFiles() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur;
}

// Anyone who can reach the port can connect, and each connection takes a descriptor.
int MaxTcpConnections() { return static_cast<int>(std::min<uint64_t>(MaxOpenFiles() / 4, 4096)); }

// The front holds a descriptor for each slab, and a second while it hands them to a new worker. If
// it ran out, no session could be restored. So each adapter gets a share of what the system allows.
void ShareOutDescriptors(size_t adapters, SupervisorOptions& options) {
  constexpr uint64_t kEachSession = 4;
  const uint64_t files = MaxOpenFiles();
  // For gRPC, and for clients that have no session yet.
  const uint64_t reserve = MaxTcpConnections() + std::min<uint64_t>(files / 4, 768);
  const uint64_t share = (files - reserve) / 2 / std::max<size_t>(adapters, 1);
  options.max_sessions = std::min(options.max_sessions, share / 2 / kEachSession);
  internal::Limits& limits = *options.worker.mutable_limits();
  limits.set_descriptors(
      std::min(limits.descriptors(), share - (options.max_sessions * kEachSession)));
  Log(LogLevel::kInfo, "with {} open files, each adapter may have {} sessions and {} descriptors",
      files, options.max_sessions, limits.descriptors());
}

absl::StatusOr<UnixSockets> ClaimSockets(const DaemonOptions& options, const Access& access) {
  UnixSockets sockets;
  for (const std::string& address : options.listen) {
    if (const auto path = UnixSocketPath(address)) {
      KILN_ASSIGN_OR_RETURN(sockets.emplace_back(), UnixSocket::Claim(*path, access.group()));
    }
  }
  return sockets;
}

// What tells the daemon to stop. SIGTERM and SIGHUP let it drain first, unless one comes twice.
class StopSignals {
 public:
  StopSignals(EventLoop& loop, const MessageSocket* parent) {
    const auto stop = [this] { drain_ = stop_ = true; };
    const auto drain = [this] { stop_ |= std::exchange(drain_, true); };
    watches_.push_back(loop.OnSignal(SIGTERM, drain));
    // Under nohup it stays ignored.
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) watches_.push_back(loop.OnSignal(SIGHUP, drain));
    watches_.push_back(loop.OnSignal(SIGINT, stop));
    if (parent == nullptr) return;
    // The parent's forks would keep its socket open after it has died.
    parent_process_ = OpenProcess(getppid());
    watches_.push_back(loop.WhileReadable(parent->fd(), stop));
    if (parent_process_) watches_.push_back(loop.WhileReadable(parent_process_.get(), stop));
  }

  bool drain() const { return drain_; }
  bool stop() const { return stop_; }

 private:
  bool drain_ = false;
  bool stop_ = false;
  UniqueFd parent_process_;
  std::vector<EventLoop::Watch> watches_;
};

void Drain(EventLoop& loop, AdapterSet& adapters, std::chrono::milliseconds timeout,
           const StopSignals& signals) {
  adapters.Drain();
  if (signals.stop() || !adapters.has_sessions()) return;
  Log(LogLevel::kInfo, "draining: sessions have {} ms to end", timeout.count());
  bool late = false;
  const EventLoop::Watch deadline = loop.After(timeout, [&] { late = true; });
  while (!late && !signals.stop() && adapters.has_sessions()) loop.RunOnce();
}

// Runs the loop until gRPC has let go of every call.
void ShutDown(EventLoop& loop, GrpcServer& server) {
  bool shut_down = false;
  const std::jthread shutdown([&] {
    server.Shutdown();
    loop.Post([&] { shut_down = true; });
  });
  while (!shut_down) loop.RunOnce();
}

absl::Status Serve(DaemonOptions options, MessageSocket* parent) {
  EventLoop loop;
  KILN_ASSIGN_OR_RETURN(const Access access, Access::Create(options.access, options.listen));
  KILN_ASSIGN_OR_RETURN(UnixSockets sockets, ClaimSockets(options, access));
  FoundAdapters found = FindAdapters(options.backends);
  if (const absl::Status status = KeepAdapters(options.adapters, found.listing); !status.ok()) {
    return InContext("--adapters", status);
  }
  ShareOutDescriptors(found.listing.adapters_size(), options.supervisor);

  const StopSignals signals(loop, parent);
  std::function<void()> report_health = [] {};
  AdapterSet adapters(loop, std::move(found), options.supervisor, [&] { report_health(); });
  LeasedSessions sessions(loop, adapters);
  KILN_ASSIGN_OR_RETURN(
      const std::unique_ptr<GrpcServer> server,
      GrpcServer::Start({loop, access, adapters, sessions}, options.listen, MaxTcpConnections()));
  report_health = [&] {
    bool any_left = false;
    for (const v1::Adapter& adapter : adapters.List().adapters()) {
      server->SetHealth(adapter.uuid(), adapter.state() == v1::Adapter::STATE_SERVING);
      any_left |= adapter.state() != v1::Adapter::STATE_FAILED;
    }
    server->SetHealth("", any_left && !signals.drain());
  };
  report_health();
  for (const auto& socket : sockets) {
    socket->Serve(loop, adapters, [&](UniqueFd connection, const ucred& peer) {
      server->Adopt(std::move(connection), peer.uid);
    });
  }

  Log(LogLevel::kInfo, "listening on {}", absl::StrJoin(server->addresses(), ", "));
  if (parent != nullptr) {
    internal::Serving serving;
    serving.mutable_addresses()->Assign(server->addresses().begin(), server->addresses().end());
    parent->Send(serving).IgnoreError();  // If the parent has gone, the daemon stops at once.
  }
  while (!signals.drain()) loop.RunOnce();
  report_health();
  Drain(loop, adapters, options.drain_timeout, signals);
  Log(LogLevel::kInfo, "stopping");
  adapters.Stop();
  sockets.clear();
  ShutDown(loop, *server);
  return absl::OkStatus();
}

absl::Status ServePrivately(DaemonOptions options) {
  if (fcntl(kParentSocketFd, F_SETFD, FD_CLOEXEC) != 0) {
    return InvalidArgument("--private is for kiln::LocalDaemon, which passes a socket");
  }
  MessageSocket parent{UniqueFd(kParentSocketFd)};
  // Not $TMPDIR, which may be too long for a socket's path.
  std::string folder = "/tmp/kiln-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError("cannot make a folder in /tmp");
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };
  options.listen.insert(options.listen.begin(), Format("unix://{}/kiln.sock", folder));
  return Serve(std::move(options), &parent);
}

}  // namespace

absl::Status RunDaemon(DaemonOptions options) {
  KeepFreedBlocks();
  PrepareProcess();
  if (options.listen.empty() && !options.is_private) {
    if (!options.access.group.empty() && std::getenv("KILN_ADDRESS") == nullptr) {
      return InvalidArgument(
          "--group needs --listen, with a socket in a folder that the group can enter");
    }
    options.listen.emplace_back();
  }
  for (std::string& address : options.listen) {
    KILN_ASSIGN_OR_RETURN(address, ResolveAddress(address));
  }
  return options.is_private ? ServePrivately(std::move(options))
                            : Serve(std::move(options), nullptr);
}

}  // namespace kiln::front
