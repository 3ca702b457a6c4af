#include "client/cpp/graph.h"

#include <algorithm>

#include "base/text.h"
#include "client/cpp/connection.h"
#include "client/cpp/frame_claim.h"

namespace kiln {
namespace {

Arguments Merged(const Arguments& captured, Arguments changed) {
  for (const auto& argument : captured) {
    if (!std::ranges::contains(changed, argument.first, &Arguments::value_type::first)) {
      changed.push_back(argument);
    }
  }
  return changed;
}

}  // namespace

struct Graph::Content {
  std::string name;
  Effects effects;
  std::vector<LabelledDispatch> dispatches;
};

absl::StatusOr<Ticket> Graph::Launch(const SubmitOptions& options) const {
  v1::Command command;
  command.mutable_launch_graph()->set_graph(handle());
  return handle_->connection()->Submit(std::move(command), options, content_->effects);
}

absl::StatusOr<Ticket> Graph::LaunchWith(const std::vector<StepChange>& changes,
                                         const SubmitOptions& options) const {
  Connection& connection = *handle_->connection();
  v1::Command command;
  command.mutable_launch_graph()->set_graph(handle());
  Effects effects = content_->effects;
  for (const auto& [step, args, threads] : changes) {
    const auto captured = std::ranges::find(content_->dispatches, step, &LabelledDispatch::label);
    if (captured == content_->dispatches.end()) {
      return InvalidArgument("{} has no dispatch with the label {}", content_->name, Quoted(step));
    }
    const v1::Signature& signature = captured->kernel.signature();
    absl::StatusOr<std::string> packed = PackArguments(signature, Merged(captured->args, args));
    if (!packed.ok()) return InContext(ObjectName("step", step), packed.status());
    std::erase_if(effects.mirrored, [&](const MirrorUse& use) { return use.step == step; });
    connection.NoteUses(effects, signature, *packed);

    v1::Command::LaunchGraph::Change& change = *command.mutable_launch_graph()->add_changes();
    change.set_step(step);
    change.mutable_dispatch()->set_packed_args(*std::move(packed));
    if (threads) {
      for (const uint64_t size : {threads->x, threads->y, threads->z}) {
        change.mutable_dispatch()->add_threads(size);
      }
    }
  }
  return connection.Submit(std::move(command), options, effects);
}

absl::StatusOr<Capture> Capture::Begin(std::shared_ptr<Connection> connection) {
  KILN_RETURN_IF_ERROR(connection->BeginCapture());
  return Capture(std::move(connection));
}

Capture::Capture(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

Capture::~Capture() {
  if (connection_ != nullptr) connection_->EndCapture(thread_);
}

absl::StatusOr<Graph> Capture::End(std::string_view label) {
  if (connection_ == nullptr) return FailedPrecondition("the capture has already ended");
  KILN_RETURN_IF_ERROR(CheckText("a label", label));
  const std::shared_ptr<Connection> connection = std::move(connection_);
  Connection::Recording recording = connection->EndCapture(thread_);
  v1::Request request;
  *request.mutable_create_graph() = std::move(recording.request);
  request.mutable_create_graph()->set_label(label);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection->Call(std::move(request)));
  return Graph(std::make_shared<Handle>(connection, reply.create_graph().graph()),
               std::make_shared<const Graph::Content>(ObjectName("graph", label),
                                                      std::move(recording.effects),
                                                      std::move(recording.dispatches)));
}

}  // namespace kiln
