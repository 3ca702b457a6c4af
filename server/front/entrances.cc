#include "server/front/entrances.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "proto/address.h"
#include "server/front/descriptor_budget.h"
#include "server/front/ports.h"

namespace kiln::front {

absl::StatusOr<Entrances> Entrances::Create(EntranceOptions options, const Access& access) {
  Entrances entrances;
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
    entrances.sockets_.push_back(std::move(socket));
  }
  entrances.options_ = std::move(options);
  return entrances;
}

absl::StatusOr<bool> Entrances::TryOpen(const GrpcServer::Backend& backend) {
  if (grpc_ == nullptr) KILN_RETURN_IF_ERROR(TryOpenGrpc(backend));
  bool all_open = grpc_ != nullptr;
  for (const auto& socket : sockets_) {
    if (socket->is_serving()) continue;
    KILN_ASSIGN_OR_RETURN(const bool taken, grpc_ != nullptr ? socket->TryTake() : false);
    if (taken) {
      socket->Serve(backend.loop, backend.adapters, [this](UniqueFd connection, const ucred& peer) {
        grpc_->Adopt(std::move(connection), peer.uid);
      });
    } else {
      KILN_RETURN_IF_ERROR(socket->StandBy());
      all_open = false;
    }
  }
  if (options_.metrics_listen.empty()) return all_open;
  if (metrics_ == nullptr) KILN_RETURN_IF_ERROR(TryOpenMetrics(backend));
  return all_open && metrics_ != nullptr;
}

bool Entrances::MustWaitFor(const std::string& address) const {
  return options_.standby && !address.empty() && !UnixSocketPath(address) && IsTaken(address);
}

absl::Status Entrances::TryOpenGrpc(const GrpcServer::Backend& backend) {
  const auto must_wait = std::bind_front(&Entrances::MustWaitFor, this);
  if (std::ranges::any_of(options_.listen, must_wait) || must_wait(options_.health_listen)) {
    return absl::OkStatus();
  }
  KILN_ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(backend, options_.listen, options_.health_listen,
                                                 MaxTcpConnections()));
  return absl::OkStatus();
}

absl::Status Entrances::TryOpenMetrics(const GrpcServer::Backend& backend) {
  if (MustWaitFor(options_.metrics_listen)) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(
      metrics_, MetricsServer::Start(options_.metrics_listen, backend.loop, backend.adapters));
  kDaemonLog.Info("metrics are at http://{}/metrics", metrics_->address());
  return absl::OkStatus();
}

bool Entrances::HasSuccessor() const {
  return std::ranges::any_of(sockets_, &UnixSocket::HasSuccessor);
}

std::vector<std::string> Entrances::GiveUp() {
  if (grpc_ != nullptr) grpc_->GiveUpPorts();
  if (metrics_ != nullptr) {
    metrics_closed_ =
        std::async(std::launch::async, [server = std::move(metrics_)] mutable { server.reset(); });
  }
  std::vector<std::string> addresses;
  for (const auto& socket : sockets_) {
    if (socket->is_serving())
      addresses.push_back(
          Format("unix://{}", std::filesystem::absolute(socket->GiveUp()).native()));
  }
  return addresses;
}

void Entrances::Close(EventLoop& loop) {
  sockets_.clear();
  bool closed = false;
  const std::jthread closer([&] {
    if (grpc_ != nullptr) grpc_->Shutdown();
    metrics_.reset();
    if (metrics_closed_.valid()) metrics_closed_.wait();
    loop.Post([&] { closed = true; });
  });
  while (!closed) loop.RunOnce();
}

}  // namespace kiln::front
