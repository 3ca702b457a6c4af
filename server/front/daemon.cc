#include "server/front/daemon.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>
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

absl::StatusOr<UnixSockets> ClaimAddresses(const DaemonOptions& options) {
  UnixSockets sockets;
  for (const std::string& address : options.listen) {
    if (const auto path = UnixSocketPath(address)) {
      KILN_ASSIGN_OR_RETURN(sockets.emplace_back(), UnixSocket::Claim(*path));
    } else if (!options.insecure) {
      return InvalidArgument(
          "listening on {} needs --insecure: whoever can reach it can run code as this user",
          Quoted(address));
    }
  }
  return sockets;
}

internal::WorkerOptions WorkerOptionsOf(const DaemonOptions& options) {
  internal::WorkerOptions worker;
  worker.set_cache_folder(options.cache_folder);
  worker.set_memory_limit_bytes(options.memory_limit_bytes);
  worker.set_pinned_limit_bytes(options.pinned_limit_bytes);
  worker.set_checked_renderer(options.checked_renderer);
  worker.set_cache_limit_bytes(options.cache_limit_bytes);
  worker.set_blocking_launches(options.blocking_launches);
  worker.set_log_driver_calls(options.log_driver_calls);
  worker.set_log_level(options.log_level);
  return worker;
}

// Runs the loop until the daemon is told to stop, and then until gRPC has let go of every call.
void ServeUntilStopped(EventLoop& loop, GrpcServer& server, AdapterSet& adapters,
                       const MessageSocket* parent) {
  bool stop = false;
  const auto ask_to_stop = [&] { stop = true; };
  const EventLoop::Watch on_terminate = loop.OnSignal(SIGTERM, ask_to_stop);
  const EventLoop::Watch on_interrupt = loop.OnSignal(SIGINT, ask_to_stop);
  // The parent's forks would keep its socket open after it has died.
  const UniqueFd parent_process = parent != nullptr ? OpenProcess(getppid()) : UniqueFd();
  std::vector<EventLoop::Watch> on_orphaned;
  if (parent != nullptr) on_orphaned.push_back(loop.WhileReadable(parent->fd(), ask_to_stop));
  if (parent_process) on_orphaned.push_back(loop.WhileReadable(parent_process.get(), ask_to_stop));
  while (!stop) loop.RunOnce();

  Log(LogLevel::kInfo, "stopping");
  on_orphaned.clear();
  adapters.Stop();
  bool shut_down = false;
  const std::jthread shutdown([&] {
    server.Shutdown();
    loop.Post([&] { shut_down = true; });
  });
  while (!shut_down) loop.RunOnce();
}

absl::Status Serve(const DaemonOptions& options, MessageSocket* parent) {
  EventLoop loop;
  KILN_ASSIGN_OR_RETURN(const UnixSockets sockets, ClaimAddresses(options));
  std::unique_ptr<GrpcServer> server;
  const auto report_health = [&](const v1::Adapter& adapter) {
    if (server) server->SetHealth(adapter.uuid(), adapter.state() == v1::Adapter::STATE_SERVING);
  };
  FoundAdapters found = FindAdapters(options.backends);
  if (const absl::Status status = KeepAdapters(options.adapters, found.listing); !status.ok()) {
    return InContext("--adapters", status);
  }
  AdapterSet adapters(loop, std::move(found), WorkerOptionsOf(options), report_health);
  LeasedSessions sessions(loop, adapters);
  KILN_ASSIGN_OR_RETURN(server, GrpcServer::Start({loop, adapters, sessions}, options.listen));
  for (const v1::Adapter& adapter : adapters.List().adapters()) report_health(adapter);
  for (const auto& socket : sockets) socket->ServeLocalClients(loop, adapters);

  Log(LogLevel::kInfo, "listening on {}", absl::StrJoin(server->addresses(), ", "));
  if (parent != nullptr) {
    internal::Serving serving;
    serving.mutable_addresses()->Assign(server->addresses().begin(), server->addresses().end());
    parent->Send(serving).IgnoreError();  // If the parent has gone, the daemon stops at once.
  }
  ServeUntilStopped(loop, *server, adapters, parent);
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
  return Serve(options, &parent);
}

}  // namespace

absl::Status RunDaemon(DaemonOptions options) {
  KeepFreedBlocks();
  PrepareProcess();
  if (options.listen.empty() && !options.is_private) options.listen.emplace_back();
  for (std::string& address : options.listen) {
    KILN_ASSIGN_OR_RETURN(address, ResolveAddress(address));
  }
  return options.is_private ? ServePrivately(std::move(options)) : Serve(options, nullptr);
}

}  // namespace kiln::front
