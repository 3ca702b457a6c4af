#include "server/front/grpc_server.h"

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <optional>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/log/absl_check.h>
#include <absl/strings/str_join.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <netdb.h>

#include "base/log.h"
#include "base/text.h"
#include "kiln/v1/adapters.grpc.pb.h"
#include "kiln/v1/device.grpc.pb.h"
#include "kiln/v1/render.grpc.pb.h"
#include "proto/address.h"
#include "proto/errors.h"
#include "server/front/grpc_status.h"
#include "server/front/streamed_session.h"

namespace kiln::front {
namespace {

using Context = grpc::CallbackServerContext;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Reactor = grpc::ServerUnaryReactor;

// A remote client that stops answering loses its session after these two.
constexpr int kKeepaliveIntervalMs = 30'000;
constexpr int kKeepaliveTimeoutMs = 30'000;
constexpr std::chrono::seconds kShutdownGrace(1);

// At most one a second, since anyone who can reach the port can cause them.
void LogRefusal(const Context& context, const absl::Status& refusal) {
  static std::atomic<Clock::time_point> next;
  const Clock::time_point now = Clock::now();
  if (now < next.load()) return;
  next = now + std::chrono::seconds(1);
  Log(LogLevel::kWarning, "refused a call from {}: {}", context.peer(), refusal.message());
}

// Given a name with several addresses, gRPC is content to get any one. A second daemon would then
// share a port with the first, so a name stands for one address: of IPv4, if it has one.
absl::StatusOr<std::string> WithNumericHost(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (address.starts_with('[')) return address;
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo wanted = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(address.substr(0, colon).c_str(), nullptr, &wanted, &found) != 0) continue;
    const absl::Cleanup free = [found] { freeaddrinfo(found); };
    std::array<char, NI_MAXHOST> host = {};
    getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
    return (family == AF_INET ? host.data() : Format("[{}]", host.data())) + address.substr(colon);
  }
  return InvalidArgument("cannot listen on {}: its host has no address", Quoted(address));
}

// What one gRPC server's calls act on, and who makes them.
struct Backend : GrpcServer::Backend {
  absl::Status Admit(const Context& context, Role role = Role::kClient) const {
    const auto& headers = context.client_metadata();
    const auto found = headers.find("authorization");
    const grpc::string_ref value = found != headers.end() ? found->second : "";
    absl::Status status = access.Admit(role, user, {value.data(), value.size()});
    if (!status.ok()) LogRefusal(context, status);
    return status;
  }

  Caller CallerOf(const Context& context) const {
    if (user) return {.user = UserName(*user)};
    Caller caller = {.peer = context.peer()};
    for (const auto& name : context.auth_context()->FindPropertyValues("x509_common_name")) {
      caller.user = absl::CEscape({name.data(), name.size()});
    }
    return caller;
  }

  // On a Unix socket; absent for TCP.
  std::optional<uid_t> user;
};

Reactor* Refuse(Context* context, const absl::Status& error) {
  Reactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(error));
  return reactor;
}

// Answers a call with what `handler` returns on the loop's thread.
Reactor* Answer(const Backend& backend, Context* context,
                absl::AnyInvocable<absl::Status()> handler, Role role = Role::kClient) {
  if (const absl::Status status = backend.Admit(*context, role); !status.ok()) {
    return Refuse(context, status);
  }
  Reactor* reactor = context->DefaultReactor();
  backend.loop.Post(
      [reactor, handler = std::move(handler)]() mutable { reactor->Finish(ToGrpc(handler())); });
  return reactor;
}

// The field of a Request or a Reply that holds messages like `content`.
Message& FieldFor(const Message& content, Message& envelope) {
  const auto* fields = envelope.GetDescriptor()->oneof_decl(0);
  for (int i = 0; i < fields->field_count(); ++i) {
    const FieldDescriptor* field = fields->field(i);
    if (field->message_type() != content.GetDescriptor()) continue;
    return *envelope.GetReflection()->MutableMessage(&envelope, field);
  }
  ABSL_CHECK(false) << "no envelope holds a " << content.GetTypeName();
}

// Passes a call to its session's worker, without the secret.
Reactor* Forward(const Backend& backend, Context* context, const Message& request,
                 const std::string& secret, Message& response) {
  if (const absl::Status status = backend.Admit(*context); !status.ok()) {
    return Refuse(context, status);
  }
  v1::Request envelope;
  Message& call = FieldFor(request, envelope);
  call.CopyFrom(request);
  call.GetReflection()->ClearField(&call, call.GetDescriptor()->FindFieldByName("session"));

  Reactor* reactor = context->DefaultReactor();
  auto done = [context, reactor, &response](v1::Reply reply) {
    const bool heard = !context->IsCancelled();
    const absl::Status status = reply.has_error() ? FromProto(reply.error()) : absl::OkStatus();
    response.GetReflection()->Swap(&response, &FieldFor(response, reply));
    reactor->Finish(ToGrpc(status));
    return heard;
  };
  backend.loop.Post([&backend, &secret, envelope = std::move(envelope), done]() mutable {
    backend.sessions.Forward(secret, std::move(envelope), done);
  });
  return reactor;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define KILN_FORWARD(Name)                                                                        \
  Reactor* Name(Context* context, const v1::Name##Request* request, v1::Name##Response* response) \
      override {                                                                                  \
    return Forward(backend_, context, *request, request->session(), *response);                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

class AdaptersService final : public v1::Adapters::CallbackService {
 public:
  explicit AdaptersService(Backend backend) : backend_(backend) {}

  Reactor* ListAdapters(Context* context, const v1::ListAdaptersRequest* /*request*/,
                        v1::ListAdaptersResponse* response) override {
    return Answer(backend_, context, [=, this] {
      *response = backend_.adapters.List();
      return absl::OkStatus();
    });
  }

  Reactor* ListSessions(Context* context, const v1::ListSessionsRequest* /*request*/,
                        v1::ListSessionsResponse* response) override {
    const auto list = [=, this] {
      *response = backend_.adapters.ListSessions();
      return absl::OkStatus();
    };
    return Answer(backend_, context, list, Role::kOperator);
  }

  Reactor* EndSession(Context* context, const v1::EndSessionRequest* request,
                      v1::EndSessionResponse* /*response*/) override {
    const auto end = [=, this] { return backend_.adapters.EndSession(request->number()); };
    return Answer(backend_, context, end, Role::kOperator);
  }

  Reactor* RestartAdapter(Context* context, const v1::RestartAdapterRequest* request,
                          v1::RestartAdapterResponse* /*response*/) override {
    const auto restart = [=, this] { return backend_.adapters.Restart(request->adapter()); };
    return Answer(backend_, context, restart, Role::kOperator);
  }

 private:
  Backend backend_;
};

class DeviceService final : public v1::Device::CallbackService {
 public:
  explicit DeviceService(Backend backend) : backend_(backend) {}

  Reactor* OpenSession(Context* context, const v1::OpenSessionRequest* request,
                       v1::OpenSessionResponse* response) override {
    return Answer(backend_, context, [=, this, caller = backend_.CallerOf(*context)] {
      KILN_ASSIGN_OR_RETURN(*response, backend_.sessions.Open(*request, caller));
      return absl::OkStatus();
    });
  }

  Reactor* KeepSession(Context* context, const v1::KeepSessionRequest* request,
                       v1::KeepSessionResponse* /*response*/) override {
    return Answer(backend_, context,
                  [=, this] { return backend_.sessions.Keep(request->session()); });
  }

  Reactor* CloseSession(Context* context, const v1::CloseSessionRequest* request,
                        v1::CloseSessionResponse* /*response*/) override {
    return Answer(backend_, context,
                  [=, this] { return backend_.sessions.Close(request->session()); });
  }

  grpc::ServerBidiReactor<v1::Request, v1::Reply>* Connect(Context* context) override {
    absl::StatusOr<Caller> caller = backend_.CallerOf(*context);
    if (absl::Status status = backend_.Admit(*context); !status.ok()) caller = std::move(status);
    return NewStreamedSession(backend_.loop, backend_.adapters, caller);
  }

  KILN_FORWARD(ResumeSession)
  KILN_FORWARD(CreateBuffer)
  KILN_FORWARD(CreateTexture)
  KILN_FORWARD(CreateKernel)
  KILN_FORWARD(CreateStream)
  KILN_FORWARD(CreateEvent)
  KILN_FORWARD(CreateGraph)
  KILN_FORWARD(Release)
  KILN_FORWARD(Upload)
  KILN_FORWARD(Submit)
  KILN_FORWARD(Download)
  KILN_FORWARD(Wait)
  KILN_FORWARD(TimeEvents)
  KILN_FORWARD(CheckKernel)
  KILN_FORWARD(LendBuffer)
  KILN_FORWARD(CopyLoan)
  KILN_FORWARD(GetMemory)
  KILN_FORWARD(KeepMemory)
  KILN_FORWARD(TrimMemory)
  KILN_FORWARD(GetStatistics)

 private:
  Backend backend_;
};

class RenderService final : public v1::Render::CallbackService {
 public:
  explicit RenderService(Backend backend) : backend_(backend) {}

  KILN_FORWARD(CreateMesh)
  KILN_FORWARD(CreateScene)
  KILN_FORWARD(AddInstances)
  KILN_FORWARD(RemoveInstances)
  KILN_FORWARD(CreateCamera)
  KILN_FORWARD(CreateLidar)
  KILN_FORWARD(CreateMaterial)
  KILN_FORWARD(AddLights)
  KILN_FORWARD(RemoveLights)
  KILN_FORWARD(IndexAsset)
  KILN_FORWARD(GetWorldBuffer)

 private:
  Backend backend_;
};

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const std::optional<Access::Tls>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls->client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                             : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->client_ca;
  options.pem_key_cert_pairs.push_back({.private_key = tls->key, .cert_chain = tls->certificate});
  return grpc::SslServerCredentials(options);
}

// One gRPC server with its services.
struct Door {
  // `server` is null if the builder's ports cannot be had.
  Door(const Backend& backend, grpc::ServerBuilder& builder)
      : adapters(backend), device(backend), render(backend) {
    builder.RegisterService(&adapters).RegisterService(&device).RegisterService(&render);
    // Otherwise a second daemon could bind the same port, and take half of the clients.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveIntervalMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
    // Clients ping too, to learn of a daemon whose machine has gone.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kKeepaliveIntervalMs / 3);
    server = builder.BuildAndStart();
  }

  AdaptersService adapters;
  DeviceService device;
  RenderService render;
  std::unique_ptr<grpc::Server> server;
};

// gRPC does not say on which Unix connection a call came (grpc issue 28755). So each local user's
// connections go to a server of that user's own, and TCP has one more.
class Doors final : public GrpcServer {
 public:
  Doors(const GrpcServer::Backend& backend, std::vector<std::string> addresses)
      : backend_(backend), addresses_(std::move(addresses)) {}

  absl::Status Listen(int max_connections) {
    grpc::ServerBuilder builder;
    std::map<std::string*, int> ports;
    for (std::string& address : addresses_) {
      if (UnixSocketPath(address)) continue;
      KILN_ASSIGN_OR_RETURN(const std::string numeric, WithNumericHost(address));
      builder.AddListeningPort(numeric, CredentialsOf(backend_.access.tls()), &ports[&address]);
    }
    if (ports.empty()) return absl::OkStatus();
    // gRPC counts for each address.
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
                               std::max(1, max_connections / static_cast<int>(ports.size())));
    if (Open(std::nullopt, std::move(builder)) == nullptr) {
      return Unavailable("cannot listen on {}: a port is taken{}", absl::StrJoin(addresses_, ", "),
                         backend_.access.tls()
                             ? ", or --tls-certificate, --tls-key or --tls-client-ca is not valid "
                               "PEM, or the key is not the certificate's"
                             : "");
    }
    for (const auto& [address, port] : ports) {
      *address = Format("{}:{}", address->substr(0, address->rfind(':')), port);
    }
    return absl::OkStatus();
  }

  const std::vector<std::string>& addresses() const override { return addresses_; }

  void Adopt(UniqueFd connection, uid_t user) override {
    if (!doors_.contains(user) && Open(user, grpc::ServerBuilder()) == nullptr) {
      Log(LogLevel::kError, "cannot start a gRPC server for user {}", user);
      return;
    }
    // gRPC takes the copy over.
    if (const int copy = fcntl(connection.get(), F_DUPFD_CLOEXEC, 0); copy >= 0) {
      grpc::AddInsecureChannelFromFd(doors_.at(user)->server.get(), copy);
    }
  }

  void SetHealth(const std::string& service, bool serving) override {
    health_[service] = serving;
    for (const auto& [user, door] : doors_) {
      door->server->GetHealthCheckService()->SetServingStatus(service, serving);
    }
  }

  void Shutdown() override {
    const auto deadline = std::chrono::system_clock::now() + kShutdownGrace;
    for (const auto& [user, door] : doors_) door->server->Shutdown(deadline);
  }

 private:
  const Door* Open(std::optional<uid_t> user, grpc::ServerBuilder&& builder) {
    auto door = std::make_unique<Door>(front::Backend{backend_, user}, builder);
    if (door->server == nullptr) return nullptr;
    for (const auto& [service, serving] : health_) {
      door->server->GetHealthCheckService()->SetServingStatus(service, serving);
    }
    return (doors_[user] = std::move(door)).get();
  }

  GrpcServer::Backend backend_;
  std::vector<std::string> addresses_;
  std::map<std::string, bool> health_;
  std::map<std::optional<uid_t>, std::unique_ptr<Door>> doors_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Backend backend,
                                                              std::vector<std::string> addresses,
                                                              int max_tcp_connections) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto doors = std::make_unique<Doors>(backend, std::move(addresses));
  KILN_RETURN_IF_ERROR(doors->Listen(max_tcp_connections));
  return doors;
}

}  // namespace kiln::front
