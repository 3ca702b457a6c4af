#include "server/front/endpoints.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "server/front/descriptor_budget.h"
#include "server/front/listen/certificates.h"
#include "server/front/listen/ports.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

// A daemon gives up its ports with its Unix sockets. One that stays taken is another program's.
constexpr std::chrono::seconds kPortPatience(5);

bool IsPort(const std::string& address) { return !address.empty() && !UnixSocketPath(address); }

std::vector<std::string> PortsOf(const EndpointOptions& options) {
  std::vector<std::string> ports = options.listen;
  ports.insert(ports.end(), {options.health_listen, options.metrics_listen});
  std::erase_if(ports, std::not_fn(IsPort));
  return ports;
}

}  // namespace

absl::StatusOr<Endpoints> Endpoints::Create(EndpointOptions options, const Access& access) {
  if (const auto tls = access.tls()) KILN_RETURN_IF_ERROR(CheckTls(*tls));
  for (const std::string& port : PortsOf(options))
    KILN_RETURN_IF_ERROR(WithNumericHost(port).status());
  Endpoints endpoints;
  for (const std::string& address : options.listen) {
    const auto path = UnixSocketPath(address);
    if (!path) continue;
    KILN_ASSIGN_OR_RETURN(auto socket, UnixSocket::Create(*path, access.group()));
    if (!options.standby) {
      KILN_ASSIGN_OR_RETURN(const bool taken, socket->TryTake());
      if (!taken) {
        return FailedPrecondition("another daemon is serving {}; to follow it, use --standby",
                                  Quoted(path->native()));
      }
    }
    endpoints.sockets_.push_back(std::move(socket));
  }
  endpoints.options_ = std::move(options);
  return endpoints;
}

absl::StatusOr<bool> Endpoints::TryOpen(const GrpcServer::Front& front) {
  const auto must_wait = [this](const std::string& address) {
    return options_.standby && IsPort(address) && IsTaken(address);
  };
  if (grpc_ == nullptr && std::ranges::none_of(options_.listen, must_wait) &&
      !must_wait(options_.health_listen)) {
    KILN_ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(front, options_.listen, options_.health_listen,
                                                   MaxTcpConnections()));
  }
  bool all_open = grpc_ != nullptr;
  for (const auto& socket : sockets_) {
    if (socket->is_serving()) continue;
    KILN_ASSIGN_OR_RETURN(const bool taken, grpc_ != nullptr ? socket->TryTake() : false);
    if (taken) {
      socket->Serve(front.loop, front.access, front.adapters,
                    [this](UniqueFd connection, const LocalUser& user, pid_t /*process*/) {
                      grpc_->Adopt(std::move(connection), user);
                    });
    } else {
      KILN_RETURN_IF_ERROR(socket->StandBy());
      all_open = false;
    }
  }
  if (!options_.metrics_listen.empty() && metrics_ == nullptr) {
    if (must_wait(options_.metrics_listen)) {
      all_open = false;
    } else {
      KILN_ASSIGN_OR_RETURN(
          metrics_, MetricsServer::Start(options_.metrics_listen, front.loop, front.adapters));
    }
  }
  if (!all_open) KILN_RETURN_IF_ERROR(CheckWaitForPorts());
  // Each of them is at every one of the Unix sockets.
  if (auto paths = all_open && !sockets_.empty() ? sockets_.front()->Predecessors()
                                                 : std::vector<std::filesystem::path>();
      !paths.empty()) {
    predecessors_ = std::make_unique<Predecessors>(
        std::move(paths), [front](v1::ListSessionsResponse sessions) {
          front.loop.Post([&adapters = front.adapters, sessions = std::move(sessions)] {
            adapters.SetDrainingSessions(sessions);
          });
        });
  }
  return all_open;
}

std::vector<std::string> Endpoints::TakenPorts() const {
  std::vector<std::string> ports = PortsOf(options_);
  // Those that it serves are its own.
  std::erase_if(ports, [&](const std::string& port) {
    const bool is_own = port == options_.metrics_listen ? metrics_ != nullptr : grpc_ != nullptr;
    return is_own || !IsTaken(port);
  });
  return ports;
}

absl::Status Endpoints::CheckWaitForPorts() {
  if (sockets_.empty() || std::ranges::any_of(sockets_, &UnixSocket::HasOtherOwner)) {
    sockets_free_since_.reset();
    return absl::OkStatus();
  }
  if (!sockets_free_since_) sockets_free_since_ = Clock::now();
  if (Clock::now() - *sockets_free_since_ < kPortPatience) return absl::OkStatus();
  return Unavailable(
      "cannot listen on {}: no daemon has its Unix sockets, yet the port stays taken",
      absl::StrJoin(TakenPorts(), ", "));
}

bool Endpoints::HasSuccessor() const {
  return std::ranges::any_of(sockets_, &UnixSocket::HasSuccessor);
}

std::vector<std::string> Endpoints::GiveUp() {
  if (closing_) return {};  // Another thread is at the servers.
  if (grpc_ != nullptr) grpc_->GiveUpPorts();
  if (metrics_ != nullptr) {
    metrics_closed_ =
        std::async(std::launch::async, [server = std::move(metrics_)] mutable { server.reset(); });
  }
  std::vector<std::string> addresses;
  for (const auto& socket : sockets_) {
    if (!socket->is_serving()) continue;
    addresses.push_back(Format("unix://{}", std::filesystem::absolute(socket->GiveUp()).native()));
  }
  return addresses;
}

void Endpoints::Close(EventLoop& loop) {
  closing_ = true;
  sockets_.clear();
  bool closed = false;
  const std::jthread closer([&] {
    predecessors_.reset();
    if (grpc_ != nullptr) grpc_->Shutdown();
    metrics_.reset();
    if (metrics_closed_.valid()) metrics_closed_.wait();
    loop.Post([&] { closed = true; });
  });
  while (!closed) loop.RunOnce();
}

}  // namespace kiln::front
