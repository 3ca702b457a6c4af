#include "client/cpp/graph.h"

#include <absl/container/flat_hash_set.h>

#include "base/text.h"
#include "client/cpp/internal/graph_state.h"

namespace kiln {
namespace {

Arguments Merged(const Arguments& captured, const Arguments& changed) {
  absl::flat_hash_set<std::string_view> names;
  for (const auto& [name, argument] : changed) names.insert(name);
  Arguments merged = changed;
  for (const auto& argument : captured) {
    if (!names.contains(argument.first)) merged.push_back(argument);
  }
  return merged;
}

}  // namespace

uint64_t Graph::handle() const { return state_->content()->handle->value(); }

absl::StatusOr<Ticket> Graph::Launch(const SubmitOptions& options) const {
  const std::shared_ptr<const Content> content = state_->content();
  v1::Command command;
  command.mutable_launch_graph()->set_graph(content->handle->value());
  return content->handle->connection()->Submit(std::move(command), options, content->effects);
}

absl::StatusOr<Ticket> Graph::LaunchWith(const std::vector<StepChange>& changes,
                                         const SubmitOptions& options) const {
  const std::shared_ptr<const Content> content = state_->content();
  Connection& connection = *content->handle->connection();
  v1::Command command;
  command.mutable_launch_graph()->set_graph(content->handle->value());
  Effects effects = content->effects;
  if (!effects.mirrored.empty()) {
    absl::flat_hash_set<std::string_view> changed;
    for (const StepChange& change : changes) changed.insert(change.step);
    std::erase_if(effects.mirrored,
                  [&](const MirrorUse& use) { return changed.contains(use.step); });
  }
  for (const auto& [step, args, threads] : changes) {
    const auto found = content->dispatches.find(step);
    if (found == content->dispatches.end()) {
      return InvalidArgument("{} has no dispatch with the label {}", content->name, Quoted(step));
    }
    const LabelledDispatch& captured = found->second;
    const v1::Signature& signature = captured.kernel.wire_signature().message;
    absl::StatusOr<std::string> packed = PackArguments(signature, Merged(captured.args, args));
    if (!packed.ok()) return InContext(ObjectName("step", step), packed.status());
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
  auto content =
      std::make_shared<Graph::Content>(connection->Adopt(reply.create_graph().graph()),
                                       ObjectName("graph", label), std::move(recording.effects));
  for (LabelledDispatch& dispatch : recording.dispatches) {
    content->dispatches.try_emplace(std::string(dispatch.label), std::move(dispatch));
  }
  return Graph(std::make_shared<Graph::State>(std::move(content)));
}

absl::Status Capture::Replace(const Graph& graph, std::string_view label) {
  KILN_ASSIGN_OR_RETURN(const Graph made, End(label));
  const std::shared_ptr<Graph::Content> content = made.state_->content();
  Connection& connection = *content->handle->connection();
  if (graph.state_->content()->handle->connection().get() != &connection) {
    return InvalidArgument("{} belongs to another session", graph.state_->content()->name);
  }
  KILN_RETURN_IF_ERROR(connection.AwaitEnqueued());
  if (graph.IsCaptured()) {
    KILN_RETURN_IF_ERROR(content->Prepare());
    content->is_enqueued = true;
  }
  const std::shared_ptr<Graph::Content> old = graph.state_->Replace(content);
  connection.doorbells().Redirect(old->handle->value(), content->handle->value());
  return absl::OkStatus();
}

}  // namespace kiln
