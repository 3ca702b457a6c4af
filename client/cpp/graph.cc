#include "client/cpp/graph.h"

#include "client/cpp/connection.h"
#include "client/cpp/frame_claim.h"

namespace kiln {

absl::StatusOr<Ticket> Graph::Launch(const SubmitOptions& options) const {
  v1::Command command;
  command.mutable_launch_graph()->set_graph(handle());
  return handle_->connection()->Submit(std::move(command), options, *effects_);
}

absl::StatusOr<Capture> Capture::Begin(std::shared_ptr<Connection> connection) {
  KILN_RETURN_IF_ERROR(connection->BeginCapture());
  return Capture(std::move(connection));
}

Capture::Capture(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

Capture::~Capture() {
  if (connection_ != nullptr) connection_->EndCapture(thread_);
}

absl::StatusOr<Graph> Capture::End() {
  if (connection_ == nullptr) return FailedPrecondition("the capture has already ended");
  const std::shared_ptr<Connection> connection = std::move(connection_);
  Connection::Recording recording = connection->EndCapture(thread_);
  v1::Request request;
  *request.mutable_create_graph() = std::move(recording.request);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection->Call(std::move(request)));
  return Graph(std::make_shared<Handle>(connection, reply.create_graph().graph()),
               std::make_shared<const Effects>(std::move(recording.effects)));
}

}  // namespace kiln
