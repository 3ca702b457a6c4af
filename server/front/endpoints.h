#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/front/grpc/grpc_server.h"
#include "server/front/grpc/predecessors.h"
#include "server/front/listen/unix_socket.h"
#include "server/front/metrics_server.h"

namespace kiln::front {

// A daemon's sockets and ports, which pass from one daemon to the next in an upgrade. It belongs to
// its loop's thread.
class Endpoints {
 public:
  // Checks what it can without listening. Unless it is to stand by, this takes the Unix sockets,
  // and fails if another daemon has one.
  static absl::StatusOr<Endpoints> Create(EndpointOptions options, const Access& access);

  // Serves what it can, and returns whether that is everything. Without `standby`, an address that
  // is taken is an error. With it, the daemon that has the address can see that this one is
  // waiting.
  absl::StatusOr<bool> TryOpen(const GrpcServer::Front& front);
  // Those of its ports that another program listens on.
  std::vector<std::string> TakenPorts() const;

  // Once it is open: gRPC's, with the port that was chosen in place of each 0.
  const std::vector<std::string>& addresses() const { return grpc_->addresses(); }
  // Null until its ports are free.
  GrpcServer* grpc() const { return grpc_.get(); }

  bool HasSuccessor() const;
  // Lets another daemon take all of them. Open connections go on, and so does each Unix socket
  // under a new address. Returns those.
  std::vector<std::string> GiveUp();

  // Runs the loop until gRPC has let go of every call. Call it last, even after an error.
  void Close(EventLoop& loop);

 private:
  absl::Status CheckWaitForPorts();

  EndpointOptions options_;
  std::vector<std::unique_ptr<UnixSocket>> sockets_;
  std::unique_ptr<GrpcServer> grpc_;
  std::unique_ptr<MetricsServer> metrics_;
  std::future<void> metrics_closed_;
  std::unique_ptr<Predecessors> predecessors_;
  // Since when it has waited for ports alone.
  std::optional<Clock::time_point> sockets_free_since_;
  bool closing_ = false;
};

}  // namespace kiln::front
