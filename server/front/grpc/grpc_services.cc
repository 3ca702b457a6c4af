// The services are built from their descriptors. A call that has no handler here goes to its
// session's worker, so a new one needs only its `rpc` and its fields of Request and Reply.
//
// That takes grpc::internal, as generated code does. The public generic service would hide the
// services from reflection, and make a stream of each unary call.

#include "server/front/grpc/grpc_services.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <utility>

#include <absl/log/absl_check.h>
#include <absl/strings/strip.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/impl/server_callback_handlers.h>

#include "base/log.h"
#include "proto/errors.h"
#include "server/front/grpc/grpc_status.h"
#include "server/front/grpc/streamed_session.h"

namespace kiln::front {
namespace {

using Context = grpc::CallbackServerContext;
using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using grpc::ByteBuffer;
using grpc::internal::MethodHandler;
using Reactor = grpc::ServerUnaryReactor;

// At most one a second, since anyone who can reach the port can cause them.
void LogRefusal(const Context& context, const absl::Status& refusal) {
  static std::atomic<Clock::time_point> next;
  const Clock::time_point now = Clock::now();
  if (now < next.load()) return;
  next = now + std::chrono::seconds(1);
  kAccessLog.Warn("refused a call from {}: {}", context.peer(), refusal.message());
}

std::string_view TokenOf(const Context& context) {
  const auto& headers = context.client_metadata();
  const auto found = headers.find("authorization");
  if (found == headers.end()) return "";
  return absl::StripPrefix({found->second.data(), found->second.size()}, "Bearer ");
}

// Of the client's certificate; empty if it has none.
std::string CertificateProperty(const Context& context, const char* name) {
  const auto authentication = context.auth_context();
  const auto values = authentication->FindPropertyValues(name);
  return values.empty() ? "" : std::string(values.back().data(), values.back().size());
}

grpc::Status Serialize(const Message& message, ByteBuffer& bytes) {
  bool is_owned = false;
  return grpc::SerializationTraits<Message>::Serialize(message, &bytes, &is_owned);
}

// For a response without fields. Every empty message has the same bytes.
grpc::Status Serialize(const absl::Status& status, ByteBuffer& bytes) {
  return status.ok() ? Serialize(v1::Reply(), bytes) : ToGrpc(status);
}

template <typename Response>
grpc::Status Serialize(const absl::StatusOr<Response>& result, ByteBuffer& bytes) {
  return result.ok() ? Serialize(*result, bytes) : ToGrpc(result.status());
}

Reactor* Refuse(Context& context, const absl::Status& error) {
  Reactor* reactor = context.DefaultReactor();
  reactor->Finish(ToGrpc(error));
  return reactor;
}

// The field of a Request or a Reply that holds messages of type `content`.
const FieldDescriptor* FieldFor(const Descriptor* content, const Descriptor* envelope) {
  const auto* fields = envelope->oneof_decl(0);
  for (int i = 0; i < fields->field_count(); ++i) {
    if (fields->field(i)->message_type() == content) return fields->field(i);
  }
  ABSL_CHECK(false) << "no envelope holds a " << content->full_name();
}

// Stays open until it is cancelled, and then ends its trace.
class TraceHold final : public Reactor {
 public:
  TraceHold(const GrpcServer::Front& front, uint64_t trace) : front_(front), trace_(trace) {}

  void OnCancel() override {
    front_.loop.Post([this] {
      front_.adapters.AbandonTrace(trace_);
      Finish(grpc::Status::CANCELLED);
    });
  }
  void OnDone() override { delete this; }

 private:
  const GrpcServer::Front& front_;
  uint64_t trace_;
};

// Makes the handlers of one gRPC server's calls, and outlives them.
class Handlers : GrpcServer::Front {
 public:
  Handlers(const Front& front, std::optional<LocalUser> user)
      : Front(front), user_(std::move(user)) {
    using enum Role;
    Answer<v1::ListAdaptersRequest>(
        kClient, [this](auto&, const Caller& caller) { return adapters.ListWithLoad(caller); });
    Answer<v1::ListSessionsRequest>(
        kClient, [this](auto&, const Caller& caller) { return adapters.ListSessions(caller); });
    Answer<v1::EndSessionRequest>(
        kOperator, [this](auto& request, auto&) { return adapters.EndSession(request.number()); });
    Answer<v1::RestartAdapterRequest>(
        kOperator, [this](auto& request, auto&) { return adapters.Restart(request.adapter()); });
    Answer<v1::StartTraceRequest>(
        kOperator, [this](auto& request, auto&) { return adapters.StartTrace(request); });
    Answer<v1::ReadTraceRequest>(
        kOperator, [this](auto& request, auto&) { return adapters.ReadTrace(request); });
    Answer<v1::DrainRequest>(kOperator, [this](auto& request, auto&) { return drain(request); });
    Answer<v1::OpenSessionRequest>(kClient, [this](auto& request, const Caller& caller) {
      return sessions.Open(request, caller);
    });
    Answer<v1::KeepSessionRequest>(
        kClient, [this](auto& request, auto&) { return sessions.Keep(request.session()); });
    Answer<v1::CloseSessionRequest>(
        kClient, [this](auto& request, auto&) { return sessions.Close(request.session()); });
    own_[v1::HoldTraceRequest::descriptor()] = Unary<v1::HoldTraceRequest>(
        kOperator,
        [this](auto&, auto& request, auto&) { return new TraceHold(*this, request.trace()); });
    own_[v1::Request::descriptor()] =
        std::make_unique<grpc::internal::CallbackBidiHandler<v1::Request, ByteBuffer>>(
            [this](Context* context) {
              const absl::Status status = Admit(*context, kClient);
              return NewStreamedSession(loop, access, adapters,
                                        status.ok() ? CallerOf(*context) : status);
            });
  }

  // Once for each method.
  std::unique_ptr<MethodHandler> Take(const MethodDescriptor& method) {
    auto own = own_.extract(method.input_type());
    return own ? std::move(own.mapped()) : Forwarder(method);
  }

 private:
  absl::Status Admit(const Context& context, Role role) const {
    absl::Status status =
        access.Admit(role, user_ ? std::optional(user_->id) : std::nullopt, TokenOf(context));
    if (status.ok()) return status;
    adapters.refusals().Count(status);
    LogRefusal(context, status);
    return status;
  }

  // For a call that was admitted.
  absl::StatusOr<Caller> CallerOf(const Context& context) const {
    if (user_) return access.CallerOf(*user_, TokenOf(context));
    std::string certificates = CertificateProperty(context, "x509_pem_cert");
    certificates += CertificateProperty(context, "x509_pem_cert_chain");
    Caller caller = access.CallerOf({context.peer(),
                                     CertificateProperty(context, "x509_common_name"),
                                     {std::string(TokenOf(context)), std::move(certificates)}});
    if (access.StillAdmits(caller)) return caller;
    return absl::UnauthenticatedError("this connection's certificate is no longer valid");
  }

  // `start` gets only the calls that are admitted.
  template <typename Request>
  std::unique_ptr<MethodHandler> Unary(Role role, auto start) const {
    return std::make_unique<grpc::internal::CallbackUnaryHandler<Request, ByteBuffer>>(
        [=, this](Context* context, const Request* request, ByteBuffer* response) -> Reactor* {
          const absl::Status status = Admit(*context, role);
          return status.ok() ? start(*context, *request, *response) : Refuse(*context, status);
        });
  }

  // Answers a call with what `answer` returns on the loop's thread.
  template <typename Request>
  void Answer(Role role, auto answer) {
    own_[Request::descriptor()] = Unary<Request>(
        role, [=, this](Context& context, const Request& request, ByteBuffer& response) {
          Reactor* reactor = context.DefaultReactor();
          loop.Post([&, reactor, answer] {
            const absl::StatusOr<Caller> caller = CallerOf(context);
            reactor->Finish(caller.ok() ? Serialize(answer(request, *caller), response)
                                        : ToGrpc(caller.status()));
          });
          return reactor;
        });
  }

  // Passes a call to its session's worker, without the secret.
  std::unique_ptr<MethodHandler> Forwarder(const MethodDescriptor& method) const {
    const FieldDescriptor* in = FieldFor(method.input_type(), v1::Request::descriptor());
    const FieldDescriptor* out = FieldFor(method.output_type(), v1::Reply::descriptor());
    const FieldDescriptor* session = method.input_type()->FindFieldByName("session");
    ABSL_CHECK(session != nullptr) << method.full_name() << " names no session";
    const auto forward = [=, this](Context& context, ByteBuffer request, ByteBuffer& response) {
      v1::Request envelope;
      Message& call = *v1::Request::GetReflection()->MutableMessage(&envelope, in);
      if (!grpc::SerializationTraits<Message>::Deserialize(&request, &call).ok()) {
        return Refuse(context, InvalidArgument("the request is no valid {}", call.GetTypeName()));
      }
      std::string secret = call.GetReflection()->GetString(call, session);
      call.GetReflection()->ClearField(&call, session);

      Reactor* reactor = context.DefaultReactor();
      const auto done = [&context, &response, reactor, out](const v1::Reply& reply) {
        const bool heard = !context.IsCancelled();
        reactor->Finish(
            reply.has_error()
                ? ToGrpc(FromProto(reply.error()))
                : Serialize(v1::Reply::GetReflection()->GetMessage(reply, out), response));
        return heard;
      };
      loop.Post([this, secret = std::move(secret), envelope = std::move(envelope), done] mutable {
        sessions.Forward(secret, std::move(envelope), done);
      });
      return reactor;
    };
    return Unary<ByteBuffer>(Role::kClient, forward);
  }

  // On a Unix socket; absent for TCP.
  const std::optional<LocalUser> user_;
  // The calls that the front answers itself, by their requests.
  std::map<const Descriptor*, std::unique_ptr<MethodHandler>> own_;
};

// It registers its methods as a generated service does.
class DescribedService final : public grpc::Service {
 public:
  DescribedService(const char* name, std::shared_ptr<Handlers> handlers)
      : handlers_(std::move(handlers)) {
    using grpc::internal::RpcMethod;
    const auto* service =
        google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(name);
    for (int i = 0; i < service->method_count(); ++i) {
      const MethodDescriptor& method = *service->method(i);
      AddMethod(new grpc::internal::RpcServiceMethod(
          paths_.emplace_back(Format("/{}/{}", name, method.name())).c_str(),
          method.client_streaming() ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC, nullptr));
      MarkMethodCallback(i, handlers_->Take(method).release());
    }
  }

 private:
  const std::shared_ptr<Handlers> handlers_;
  std::deque<std::string> paths_;  // The methods point to these.
};

}  // namespace

GrpcServices MakeGrpcServices(const GrpcServer::Front& front,
                              const std::optional<LocalUser>& user) {
  const auto handlers = std::make_shared<Handlers>(front, user);
  GrpcServices services;
  for (const char* name : {"kiln.v1.Adapters", "kiln.v1.Device", "kiln.v1.Render"}) {
    services.push_back(std::make_unique<DescribedService>(name, handlers));
  }
  return services;
}

}  // namespace kiln::front
