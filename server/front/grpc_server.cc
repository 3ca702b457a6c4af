#include "server/front/grpc_server.h"

#include <chrono>
#include <utility>

#include <absl/log/absl_check.h>
#include <absl/strings/str_join.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "kiln/v1/adapters.grpc.pb.h"
#include "kiln/v1/device.grpc.pb.h"
#include "kiln/v1/render.grpc.pb.h"
#include "proto/address.h"
#include "proto/errors.h"
#include "server/front/grpc_status.h"
#include "server/front/streamed_session.h"

namespace kiln::front {
namespace {

using Backend = GrpcServer::Backend;
using Context = grpc::CallbackServerContext;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Reactor = grpc::ServerUnaryReactor;

// A remote client that stops answering loses its session after these two.
constexpr int kKeepaliveIntervalMs = 30'000;
constexpr int kKeepaliveTimeoutMs = 30'000;
constexpr std::chrono::seconds kShutdownGrace(1);

// Answers a call with what `handler` returns on the loop's thread.
Reactor* Answer(const Backend& backend, Context* context,
                absl::AnyInvocable<absl::Status()> handler) {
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

 private:
  Backend backend_;
};

class DeviceService final : public v1::Device::CallbackService {
 public:
  explicit DeviceService(Backend backend) : backend_(backend) {}

  Reactor* OpenSession(Context* context, const v1::OpenSessionRequest* request,
                       v1::OpenSessionResponse* response) override {
    return Answer(backend_, context, [=, this] {
      KILN_ASSIGN_OR_RETURN(*response, backend_.sessions.Open(*request));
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

  grpc::ServerBidiReactor<v1::Request, v1::Reply>* Connect(Context* /*context*/) override {
    return NewStreamedSession(backend_.loop, backend_.adapters);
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

 private:
  Backend backend_;
};

class Server final : public GrpcServer {
 public:
  Server(Backend backend, std::vector<std::string> addresses)
      : adapters_(backend), device_(backend), render_(backend), addresses_(std::move(addresses)) {}

  absl::Status Listen() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.RegisterService(&adapters_).RegisterService(&device_).RegisterService(&render_);
    // Otherwise a second daemon could bind the same port, and take half of the clients.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveIntervalMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
    // Clients ping too, to learn of a daemon whose machine has gone.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kKeepaliveIntervalMs / 3);
    std::vector<int> ports(addresses_.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      builder.AddListeningPort(addresses_[i], grpc::InsecureServerCredentials(), &ports[i]);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr)
      return Unavailable("cannot listen on {}", absl::StrJoin(addresses_, ", "));
    for (size_t i = 0; i < ports.size(); ++i) {
      std::string& address = addresses_[i];
      if (UnixSocketPath(address)) continue;
      address = Format("{}:{}", address.substr(0, address.rfind(':')), ports[i]);
    }
    return absl::OkStatus();
  }

  const std::vector<std::string>& addresses() const override { return addresses_; }

  void SetHealth(const std::string& service, bool serving) override {
    server_->GetHealthCheckService()->SetServingStatus(service, serving);
  }

  void Shutdown() override { server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace); }

 private:
  AdaptersService adapters_;
  DeviceService device_;
  RenderService render_;
  std::vector<std::string> addresses_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Backend backend,
                                                              std::vector<std::string> addresses) {
  auto server = std::make_unique<Server>(backend, std::move(addresses));
  KILN_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace kiln::front
