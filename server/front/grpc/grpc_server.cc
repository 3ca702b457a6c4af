#include "server/front/grpc/grpc_server.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include <absl/strings/str_join.h>
#include <grpc/credentials.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "base/log.h"
#include "server/front/grpc/grpc_services.h"
#include "server/front/listen/ports.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

// A remote client that stops answering loses its session after these two.
constexpr int kKeepaliveIntervalMs = 30'000;
constexpr int kKeepaliveTimeoutMs = 30'000;
constexpr std::chrono::seconds kShutdownGrace(1);
constexpr int kMaxHealthConnections = 64;

// Has each handshake use the certificates that the daemon has by then. gRPC's C++ API could only
// watch files, and would take them up while they were half replaced.
class ReloadedCredentials final : public grpc::ServerCredentials {
 public:
  static std::shared_ptr<grpc::ServerCredentials> Of(const Access& access) {
    if (!access.tls()) return grpc::InsecureServerCredentials();
    auto source = std::make_unique<Source>(access);
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            access.tls()->client_ca.empty()
                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            Fetch, source.get()));
    return std::shared_ptr<grpc::ServerCredentials>(
        new ReloadedCredentials(credentials, std::move(source)));
  }

 private:
  struct Source {
    const Access& access;
    std::mutex mutex;
    Access::Tls given;
  };

  ReloadedCredentials(grpc_server_credentials* credentials, std::unique_ptr<Source> source)
      : ServerCredentials(credentials), source_(std::move(source)) {}

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* data, grpc_ssl_server_certificate_config** config) {
    Source& source = *static_cast<Source*>(data);
    const Access::Tls tls = source.access.tls().value_or(Access::Tls());
    const std::scoped_lock lock(source.mutex);
    if (std::exchange(source.given, tls) == tls)
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair = {tls.key.c_str(), tls.certificate.c_str()};
    *config = grpc_ssl_server_certificate_config_create(
        tls.client_ca.empty() ? nullptr : tls.client_ca.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  std::unique_ptr<Source> source_;
};

// One gRPC server.
class Server {
 public:
  // It has health and reflection besides. Null if its ports cannot be had.
  static std::unique_ptr<Server> Open(GrpcServices services, grpc::ServerBuilder& builder) {
    auto server = std::make_unique<Server>();
    server->services_ = std::move(services);
    for (const auto& service : server->services_) builder.RegisterService(service.get());
    // Otherwise a second daemon could bind the same port, and take half of the clients.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveIntervalMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
    // Clients ping too, to learn of a daemon whose machine has gone.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kKeepaliveIntervalMs / 3);
    server->server_ = builder.BuildAndStart();
    return server->server_ != nullptr ? std::move(server) : nullptr;
  }

  grpc::Server& get() const { return *server_; }

  // Stops listening, and lets open calls go on. Does not wait.
  void StartShutdown() {
    if (!shut_.valid()) shut_ = std::async(std::launch::async, [this] { server_->Shutdown(); });
  }
  void FinishShutdown(Deadline deadline) {
    StartShutdown();
    if (shut_.wait_until(deadline) == std::future_status::timeout) {
      grpc_server_cancel_all_calls(server_->c_server());
    }
    shut_.wait();
  }

 private:
  GrpcServices services_;
  std::unique_ptr<grpc::Server> server_;
  std::future<void> shut_;
};

// gRPC does not say on which Unix connection a call came (grpc issue 28755). So each local user's
// connections go to a server of that user's own. TCP has one more, and so has the port for health.
class ServerSet final : public GrpcServer {
 public:
  ServerSet(Front front, std::vector<std::string> addresses)
      : front_(std::move(front)), addresses_(std::move(addresses)) {}

  absl::Status Listen(int max_connections) {
    grpc::ServerBuilder builder;
    std::map<std::string*, int> ports;
    for (std::string& address : addresses_) {
      if (UnixSocketPath(address)) continue;
      KILN_ASSIGN_OR_RETURN(const std::string numeric, WithNumericHost(address));
      builder.AddListeningPort(numeric,
                               credentials_.emplace_back(ReloadedCredentials::Of(front_.access)),
                               &ports[&address]);
    }
    if (ports.empty()) return absl::OkStatus();
    // gRPC counts for each address.
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
                               std::max(1, max_connections / static_cast<int>(ports.size())));
    Server* server = Open(MakeGrpcServices(front_, std::nullopt), builder);
    if (server == nullptr) {
      return Unavailable("cannot listen on {}: a port is taken, or a host is not this machine",
                         absl::StrJoin(addresses_, ", "));
    }
    with_ports_.push_back(server);
    for (const auto& [address, port] : ports) *address = WithPort(*address, port);
    return absl::OkStatus();
  }

  absl::Status ListenForHealth(const std::string& address) {
    KILN_ASSIGN_OR_RETURN(const std::string numeric, WithNumericHost(address));
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(numeric, grpc::InsecureServerCredentials(), &port);
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, kMaxHealthConnections);
    Server* server = Open({}, builder);
    if (server == nullptr) return Unavailable("cannot listen on {}: the port is taken", address);
    with_ports_.push_back(server);
    kDaemonLog.Info("health is at {}", WithPort(address, port));
    return absl::OkStatus();
  }

  const std::vector<std::string>& addresses() const override { return addresses_; }

  void Adopt(UniqueFd connection, const LocalUser& user) override {
    Server*& server = of_users_[user];
    if (server == nullptr) {
      grpc::ServerBuilder builder;
      server = Open(MakeGrpcServices(front_, user), builder);
    }
    if (server == nullptr) {
      kDaemonLog.Error("cannot start a gRPC server for user {}", user.id);
      return;
    }
    // gRPC takes the copy over.
    if (const int copy = fcntl(connection.get(), F_DUPFD_CLOEXEC, 0); copy >= 0) {
      grpc::AddInsecureChannelFromFd(&server->get(), copy);
    }
  }

  void SetHealth(const std::string& service, bool serving) override {
    health_[service] = serving;
    for (const auto& server : servers_) {
      server->get().GetHealthCheckService()->SetServingStatus(service, serving);
    }
  }

  void GiveUpPorts() override { std::ranges::for_each(with_ports_, &Server::StartShutdown); }

  void Shutdown() override {
    const Deadline deadline = DeadlineIn(kShutdownGrace);
    for (const auto& server : servers_) server->FinishShutdown(deadline);
  }

 private:
  Server* Open(GrpcServices services, grpc::ServerBuilder& builder) {
    std::unique_ptr<Server> server = Server::Open(std::move(services), builder);
    if (server == nullptr) return nullptr;
    for (const auto& [service, serving] : health_) {
      server->get().GetHealthCheckService()->SetServingStatus(service, serving);
    }
    return servers_.emplace_back(std::move(server)).get();
  }

  Front front_;
  std::vector<std::string> addresses_;
  std::map<std::string, bool> health_;
  // One for each port. They outlive the servers.
  std::vector<std::shared_ptr<grpc::ServerCredentials>> credentials_;
  std::vector<std::unique_ptr<Server>> servers_;
  std::vector<Server*> with_ports_;
  std::map<LocalUser, Server*> of_users_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Front& front,
                                                              std::vector<std::string> addresses,
                                                              const std::string& health_address,
                                                              int max_tcp_connections) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto servers = std::make_unique<ServerSet>(front, std::move(addresses));
  // First, since nothing that can fail may follow the start of calls, which need the loop to end.
  if (!health_address.empty()) KILN_RETURN_IF_ERROR(servers->ListenForHealth(health_address));
  KILN_RETURN_IF_ERROR(servers->Listen(max_tcp_connections));
  return servers;
}

}  // namespace kiln::front
