#include "server/front/grpc/predecessors.h"

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <grpcpp/create_channel.h>
#include <grpcpp/impl/client_unary_call.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/impl/rpc_method.h>
#include <grpcpp/security/credentials.h>

#include "base/format.h"

namespace kiln::front {
namespace {

struct Predecessor {
  // Leaves `sessions` as they were if it is slow. Returns false once it has gone.
  bool Refresh() {
    constexpr std::chrono::seconds kPatience(1);
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kPatience);
    const grpc::internal::RpcMethod method("/kiln.v1.Adapters/ListSessions",
                                           grpc::internal::RpcMethod::NORMAL_RPC);
    v1::ListSessionsResponse listing;
    const grpc::Status status = grpc::internal::BlockingUnaryCall(
        channel.get(), method, &context, v1::ListSessionsRequest(), &listing);
    if (status.ok()) sessions = std::move(listing);
    return status.ok() || status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
  }

  std::string address;
  std::shared_ptr<grpc::Channel> channel =
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials());
  v1::ListSessionsResponse sessions;
};

v1::ListSessionsResponse SessionsOf(const std::vector<Predecessor>& daemons) {
  v1::ListSessionsResponse all;
  for (const Predecessor& daemon : daemons) {
    for (const v1::SessionSummary& session : daemon.sessions.sessions()) {
      // It lists those of its own predecessors too, which are this daemon's.
      if (session.draining_at().empty())
        (*all.add_sessions() = session).set_draining_at(daemon.address);
    }
  }
  return all;
}

}  // namespace

Predecessors::Predecessors(std::vector<std::filesystem::path> sockets,
                           std::function<void(v1::ListSessionsResponse)> on_listing)
    : thread_([sockets = std::move(sockets),
               on_listing = std::move(on_listing)](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds kInterval(250);
        std::vector<Predecessor> daemons;
        for (const std::filesystem::path& socket : sockets) {
          daemons.push_back({Format("unix://{}", std::filesystem::absolute(socket).native())});
        }
        std::mutex mutex;
        std::unique_lock lock(mutex);
        while (!daemons.empty() && !stop.stop_requested()) {
          for (auto daemon = daemons.begin(); daemon != daemons.end();) {
            daemon = daemon->Refresh() ? daemon + 1 : daemons.erase(daemon);
          }
          on_listing(SessionsOf(daemons));
          std::condition_variable_any().wait_for(lock, stop, kInterval, [] { return false; });
        }
      }) {}

}  // namespace kiln::front
