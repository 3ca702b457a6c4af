#include "server/front/daemon.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/allocator.h"
#include "base/child_process.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/version.h"
#include "kiln/wire/handshake.pb.h"
#include "proto/adapter_name.h"
#include "server/front/descriptor_budget.h"
#include "server/front/endpoints.h"
#include "server/front/grpc/leased_sessions.h"
#include "server/front/supervise/adapter_choice.h"
#include "server/front/supervise/adapter_set.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

using std::chrono::milliseconds;

// How often the two daemons of an upgrade look at what the other has done.
constexpr milliseconds kHandOverPoll(20);
// For clients that had connected, but not yet asked for a session, when the successor took over.
constexpr milliseconds kStragglerPatience(500);

// Tells systemd of a state such as "READY=1", if it is listening; see sd_notify(3). Its library
// would bring a dozen others into every package.
void NotifyServiceManager(std::string_view state) {
  std::string path = EnvironmentValue("NOTIFY_SOCKET");
  if (path.empty()) return;
  if (path.front() == '@') path.front() = '\0';  // An abstract socket.
  const sockaddr_un address = SocketAddress(path).value_or(sockaddr_un());
  const UniqueFd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), state.data(), state.size(), MSG_DONTWAIT,
             reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + path.size()) < 0) {
    kDaemonLog.Warn("{}", SystemError("cannot tell $NOTIFY_SOCKET {}", state).message());
  }
}

void HideSecrets(DaemonOptions& options) {
  const AccessOptions& access = options.access;
  for (const std::string& file :
       {access.token_file, access.operator_token_file, access.tls_key_file}) {
    if (!file.empty()) options.each_adapter.worker.add_hidden_paths(file);
  }
}

// One run of the front: it opens its endpoints, serves, drains and stops.
class Daemon {
 public:
  // `parent` is the socket to a private daemon's.
  Daemon(EventLoop& loop, const DaemonOptions& options, const ReadOptions& read_again,
         Access& access, Endpoints& endpoints, MessageSocket* parent)
      : loop_(loop),
        options_(options),
        read_again_(read_again),
        access_(access),
        endpoints_(endpoints),
        parent_(parent) {}

  absl::Status Run(FoundAdapters found) {
    WatchForTheEnd();
    KILN_ASSIGN_OR_RETURN(
        adapters_, AdapterSet::Start(loop_, std::move(found), options_.each_adapter, access_.home(),
                                     [this] { ReportHealth(); }));
    LeasedSessions sessions(loop_, *adapters_);
    watches_.push_back(loop_.OnSignal(SIGHUP, [this] { OnHangUp(); }));
    const absl::Cleanup stop = [this] {
      kDaemonLog.Info("stopping");
      adapters_->Stop();
      endpoints_.Close(loop_);
    };
    if (options_.endpoints.standby) KILN_RETURN_IF_ERROR(AwaitAnAdapter());
    KILN_RETURN_IF_ERROR(
        Open({loop_, access_, *adapters_, sessions, std::bind_front(&Daemon::OnDrainCall, this)}));
    while (!ending_) loop_.RunOnce();
    Drain();
    return absl::OkStatus();
  }

 private:
  void WatchForTheEnd() {
    const auto stop = [this] { ending_ = stopping_ = true; };
    const auto terminate = std::bind_front(&Daemon::OnTerminate, this);
    watches_.push_back(loop_.OnSignal(SIGTERM, terminate));
    watches_.push_back(loop_.OnSignal(SIGINT, stop));
    if (parent_ == nullptr) return;
    // The parent's forks would keep its socket open after it has died.
    parent_process_ = OpenProcess(getppid());
    watches_.push_back(loop_.WhileReadable(parent_->fd(), stop));
    if (parent_process_) watches_.push_back(loop_.WhileReadable(parent_process_.get(), stop));
  }

  // A daemon that could serve no one must not take the place of one that can.
  absl::Status AwaitAnAdapter() {
    while (!ending_) {
      const v1::ListAdaptersResponse listing = adapters_->List();
      const auto any_is = [&](v1::Adapter::State state) {
        return std::ranges::contains(listing.adapters(), state, &v1::Adapter::state);
      };
      if (any_is(v1::Adapter::STATE_SERVING)) break;
      if (!any_is(v1::Adapter::STATE_STARTING)) {
        return FailedPrecondition(
            "--standby needs an adapter that works; `kiln doctor` says why there is none");
      }
      loop_.RunOnce();
    }
    return absl::OkStatus();
  }

  absl::Status Open(const GrpcServer::Front& front) {
    for (bool waiting = false; !ending_; loop_.RunOnce(kHandOverPoll)) {
      KILN_ASSIGN_OR_RETURN(const bool open, endpoints_.TryOpen(front));
      ReportHealth();
      if (open) {
        Announce();
        break;
      }
      if (std::exchange(waiting, true)) continue;
      kDaemonLog.Info("standing by until another daemon gives up its addresses; taken ports: [{}]",
                      absl::StrJoin(endpoints_.TakenPorts(), ", "));
      NotifyServiceManager("READY=1\nSTATUS=standing by");
    }
    return absl::OkStatus();
  }

  void Announce() {
    const std::vector<std::string>& addresses = endpoints_.addresses();
    kDaemonLog.Info("kilnd {} is listening on {}", kVersion, absl::StrJoin(addresses, ", "));
    if (parent_ == nullptr) {
      NotifyServiceManager("READY=1\nSTATUS=serving");
      return;
    }
    wire::Serving serving;
    serving.mutable_addresses()->Assign(addresses.begin(), addresses.end());
    parent_->Send(serving).IgnoreError();  // If the parent has gone, the daemon stops at once.
  }

  void ReportHealth() const {
    GrpcServer* server = endpoints_.grpc();
    if (server == nullptr) return;
    bool any_left = false;
    for (const v1::Adapter& adapter : adapters_->List().adapters()) {
      for (const std::string& name : {adapter.uuid(), NameOf(adapter)}) {
        server->SetHealth(name, adapter.state() == v1::Adapter::STATE_SERVING);
      }
      any_left |= adapter.state() != v1::Adapter::STATE_FAILED;
    }
    server->SetHealth("", any_left && !adapters_->is_draining());
  }

  void OnHangUp() {
    absl::StatusOr<DaemonOptions> options = read_again_();
    if (const absl::Status status =
            options.ok() ? access_.Reload(options->access) : options.status();
        !status.ok()) {
      kDaemonLog.Error("nothing was reloaded: {}", status.message());
      return;
    }
    HideSecrets(*options);
    adapters_->Reconfigure(options->each_adapter, std::bind_front(&Access::StillAdmits, &access_));
    kDaemonLog.Info("reloaded its tokens, certificates and tenants' quotas");
  }

  void OnTerminate() {
    if (std::exchange(terminated_, true)) stopping_ = true;
    if (parent_ == nullptr) NotifyServiceManager("STOPPING=1\nSTATUS=draining");
    if (endpoints_.HasSuccessor()) GiveUpEndpoints();
    EndWithin(options_.drain_timeout);
  }

  v1::DrainResponse OnDrainCall(const v1::DrainRequest& request) {
    constexpr uint64_t kForEverMs = uint64_t{1} << 40;  // Much more would overflow the clock.
    v1::DrainResponse response;
    response.set_has_successor(endpoints_.HasSuccessor());
    response.set_sessions(adapters_->session_count());
    for (std::string& address : GiveUpEndpoints()) response.add_addresses(std::move(address));
    EndWithin(milliseconds(request.has_timeout_ms() ? std::min(request.timeout_ms(), kForEverMs)
                                                    : kForEverMs));
    return response;
  }

  std::vector<std::string> GiveUpEndpoints() {
    if (!ending_ && endpoints_.HasSuccessor()) admits_until_ = DeadlineIn(kStragglerPatience);
    gave_up_ = true;
    std::vector<std::string> addresses = endpoints_.GiveUp();
    kDaemonLog.Info("gave up its addresses; operators can reach it at [{}]",
                    absl::StrJoin(addresses, ", "));
    return addresses;
  }

  void EndWithin(milliseconds timeout) {
    ending_ = true;
    deadline_ = std::min(deadline_, DeadlineIn(timeout));
  }

  bool MayGoOn() const { return !stopping_ && Clock::now() < deadline_; }

  void Drain() {
    // Until the successor has the sockets, clients come here, and none is turned away.
    while (MayGoOn() && Clock::now() < admits_until_) {
      if (endpoints_.HasSuccessor()) admits_until_ = DeadlineIn(kStragglerPatience);
      loop_.RunOnce(kHandOverPoll);
    }
    adapters_->Drain();
    ReportHealth();
    if (MayGoOn() && adapters_->session_count() != 0)
      kDaemonLog.Info("draining: waiting for sessions to end");
    while (MayGoOn() && adapters_->session_count() != 0) {
      if (!gave_up_ && endpoints_.HasSuccessor()) GiveUpEndpoints();
      // A successor may yet come.
      loop_.RunOnce(gave_up_ ? std::chrono::ceil<EventLoop::Duration>(deadline_ - Clock::now())
                             : kHandOverPoll);
    }
  }

  EventLoop& loop_;
  const DaemonOptions& options_;
  const ReadOptions& read_again_;
  Access& access_;
  Endpoints& endpoints_;
  MessageSocket* parent_;
  std::unique_ptr<AdapterSet> adapters_;
  UniqueFd parent_process_;
  std::vector<EventLoop::Watch> watches_;

  // It has been told to drain or to stop; to drain by a signal; to stop at once.
  bool ending_ = false;
  bool terminated_ = false;
  bool stopping_ = false;
  bool gave_up_ = false;
  Deadline admits_until_;
  Deadline deadline_ = kNoDeadline;
};

// It takes a moment at most.
LocalUser OwnUser(EventLoop& loop) {
  std::optional<LocalUser> own;
  UserNames names(loop);
  names.Find(geteuid(), [&](const LocalUser& user) { own = user; });
  while (!own) loop.RunOnce();
  return *own;
}

absl::Status Serve(DaemonOptions options, const ReadOptions& read_again, MessageSocket* parent) {
  EventLoop loop;
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Access> access,
                        Access::Create(options.access, options.endpoints.listen, OwnUser(loop)));
  options.each_adapter.has_several_tenants = access->admits_several_tenants();
  HideSecrets(options);
  KILN_ASSIGN_OR_RETURN(Endpoints endpoints, Endpoints::Create(options.endpoints, *access));
  FoundAdapters found = FindAdapters(options.backends);
  if (const absl::Status status = KeepAdapters(options.adapters, found.listing); !status.ok()) {
    return InContext("--adapters", status);
  }
  ShareOutDescriptors(found.listing.adapters_size(), options.each_adapter);
  return Daemon(loop, options, read_again, *access, endpoints, parent).Run(std::move(found));
}

absl::Status ServePrivately(DaemonOptions options, const ReadOptions& read_again) {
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
  std::vector<std::string>& listen = options.endpoints.listen;
  listen.insert(listen.begin(), Format("unix://{}/kiln.sock", folder));
  return Serve(std::move(options), read_again, &parent);
}

}  // namespace

absl::Status RunDaemon(DaemonOptions options, const ReadOptions& read_again) {
  // Workers inherit all but the first. Whoever can connect can run code as this user, so sockets
  // and the cache are the owner's alone.
  KeepFreedBlocks();
  umask(S_IRWXG | S_IRWXO);
  AllowAllDescriptors();
  std::signal(SIGPIPE, SIG_IGN);
  // Until there is something to reload. Unlike SIG_IGN, a handler is not inherited.
  std::signal(SIGHUP, [](int /*signal*/) {});

  std::vector<std::string>& listen = options.endpoints.listen;
  if (listen.empty() && !options.is_private) {
    if (!options.access.group.empty()) {
      return InvalidArgument(
          "--group needs --listen, with a socket in a folder that the group can enter");
    }
    listen.emplace_back();
  }
  for (std::string& address : listen) {
    KILN_ASSIGN_OR_RETURN(address, ResolveAddress(address));
  }
  return options.is_private ? ServePrivately(std::move(options), read_again)
                            : Serve(std::move(options), read_again, nullptr);
}

}  // namespace kiln::front
