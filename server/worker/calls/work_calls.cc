// The calls that give streams work, and that make streams and graphs.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/wire_limits.h"
#include "server/worker/calls/calls.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/commands/stored_graph.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

using runtime::BufferSpan;
using runtime::CommandList;

// Submits work whose ticket is the call's id.
template <typename Response>
Response SubmitWithTicket(Call& call, runtime::Stream& stream, CommandList list, bool timed) {
  Session& session = call.session();
  const auto settle = [&session, ticket = call.id()](runtime::Outcome outcome) {
    session.Settle(ticket, std::move(outcome));
  };
  stream.Submit(std::move(list), settle, timed, &call.entry()->progress);
  session.tickets().Begin(call.id(), call.entry());
  Response response;
  response.set_ticket(call.id());
  return response;
}

// A submit that has passed all its checks.
struct CheckedSubmit {
  Submission submission;
  runtime::Stream* stream = nullptr;
  bool timed = false;
  std::vector<uint64_t> signalled_events;
};

// The way in which nearly all work goes is no coroutine, whose frame would have to be allocated.
Task<v1::SubmitResponse> RecordAndSubmit(Call& call, CheckedSubmit submit);

Task<v1::SubmitResponse> LoadAndSubmit(Call& call, runtime::KernelList missing,
                                       CheckedSubmit submit) {
  co_await LoadBuiltins(call, std::move(missing));
  co_return co_await RecordAndSubmit(call, std::move(submit));
}

Task<v1::SubmitResponse> RecordAndSubmit(Call& call, CheckedSubmit submit) {
  Workspace& workspace = call.workspace();
  if (auto missing = submit.submission.MissingKernels(workspace.kernels()); !missing.empty()) {
    return LoadAndSubmit(call, std::move(missing), std::move(submit));
  }
  // A frame that may have been counted keeps its serial, so that it is not counted again.
  const RequestLog::Hold& entry = call.entry();
  if (!entry->was_begun) entry->serial = submit.submission.TakeSerial();
  KILN_ASSIGN_OR_RETURN(CommandList list, std::move(submit.submission)
                                              .Record(workspace.device(), *submit.stream,
                                                      submit.timed, entry->serial));
  KILN_RETURN_IF_ERROR(call.session().event_tickets().Note(submit.signalled_events, call.id()));
  return SubmitWithTicket<v1::SubmitResponse>(call, *submit.stream, std::move(list), submit.timed);
}

Task<v1::SubmitResponse> Submit(Call& call, const v1::SubmitRequest& request) {
  EventTickets& events = call.session().event_tickets();
  KILN_ASSIGN_OR_RETURN(
      auto steps,
      CheckCommands(request.commands(), call.session().registry().commands, call.objects()));
  KILN_ASSIGN_OR_RETURN(std::vector<uint64_t> signalled, events.Check(steps));
  const absl::StatusOr<runtime::Stream*> stream = call.FindStream(request.stream());
  // A client that did not wait for this refusal counts the work among what was lost.
  if (absl::IsAborted(stream.status()) && call.is_one_way()) {
    KILN_RETURN_IF_ERROR(events.Note(signalled, call.id()));
  }
  KILN_RETURN_IF_ERROR(stream.status());
  KILN_ASSIGN_OR_RETURN(Submission submission,
                        Submission::Create(std::move(steps), call.workspace().device()));
  return RecordAndSubmit(call,
                         {std::move(submission), *stream, request.timed(), std::move(signalled)});
}

Task<v1::UploadResponse> Upload(Call& call, v1::UploadRequest& request) {
  KILN_ASSIGN_OR_RETURN(runtime::Stream * stream, call.FindStream(request.stream()));
  KILN_ASSIGN_OR_RETURN(auto buffer, call.objects().Find<const runtime::Buffer>(request.buffer()));
  KILN_ASSIGN_OR_RETURN(const BufferSpan span,
                        BufferSpan::Of(buffer, request.offset(), request.data().size(), "write"));
  CommandList list(call.workspace().device());
  list.Upload(span, std::make_shared<std::string>(std::move(*request.mutable_data())));
  return SubmitWithTicket<v1::UploadResponse>(call, *stream, std::move(list), /*timed=*/false);
}

Task<v1::DownloadResponse> Download(Call& call, const v1::DownloadRequest& request) {
  runtime::Stream* stream = co_await call.FindStream(request.stream());
  const auto buffer = co_await call.objects().Find<const runtime::Buffer>(request.buffer());
  const auto size = request.has_size_bytes() ? std::optional(request.size_bytes()) : std::nullopt;
  const BufferSpan span = co_await BufferSpan::Of(buffer, request.offset(), size, "read");
  if (span.size_bytes() > kMaxDownloadBytes) {
    co_return ResourceExhausted(
        "a download of {} bytes from {} exceeds the limit of {}: read it in parts",
        span.size_bytes(), buffer->name(), kMaxDownloadBytes);
  }
  // It is not zeroed, since it is sent only once the stream has filled it.
  const auto data = std::make_shared<std::string>();
  data->resize_and_overwrite(span.size_bytes(), [&](auto&&...) { return span.size_bytes(); });
  CommandList list(call.workspace().device());
  list.Download(span, data);
  co_await call.Run(*stream, std::move(list), &call.entry()->progress);
  call.entry()->progress.Reach(Progress::Stage::kOver);
  if (!request.keep_failures()) co_await call.session().tickets().Raise(call.id());
  v1::DownloadResponse response;
  response.set_data(std::move(*data));
  call.session().printout().AddTo(response);
  co_return response;
}

absl::StatusOr<std::shared_ptr<runtime::Stream>> BuildStream(internal::Description& description,
                                                             const Resolver& objects,
                                                             Object& /*object*/) {
  return objects.workspace().streams().Add(description.label());
}

Task<v1::CreateStreamResponse> CreateStream(Call& call, const v1::CreateStreamRequest& request) {
  internal::Description description;
  description.mutable_stream();
  description.set_label(request.label());
  KILN_ASSIGN_OR_RETURN(const SharedObject stream, call.objects().Make(std::move(description)));
  v1::CreateStreamResponse response;
  response.set_stream(call.Publish(stream));
  return response;
}

// A short description can launch large graphs, whose nodes are all copied in.
uint64_t WeightOf(const GraphLayout& graph) {
  uint64_t bytes = SessionQuotas::kOverheadBytes * graph.nodes.size();
  for (const GraphLayout::Node& node : graph.nodes) {
    const auto* dispatch = ActionOf<runtime::Dispatch>(node);
    if (dispatch != nullptr) bytes += 3 * dispatch->launch.arguments.size();
    bytes += (64 * node.after.size()) + (2 * node.label.size());
  }
  return bytes;
}

absl::StatusOr<std::shared_ptr<StoredGraph>> BuildGraph(const CommandTable& commands,
                                                        internal::Description& description,
                                                        const Resolver& objects, Object& object) {
  Workspace& workspace = objects.workspace();
  object.label = description.graph().label();
  object.runs_its_uses = true;
  KILN_ASSIGN_OR_RETURN(auto steps,
                        CheckCommands(description.graph().commands(), commands, objects));
  KILN_ASSIGN_OR_RETURN(auto graph, StoredGraph::Create(std::move(steps), object.label));
  // Each graph keeps those that it launches, and letting go of them recurses.
  if (const uint64_t limit = workspace.limits().graph_depth();
      std::cmp_greater(graph->layout().depth, limit)) {
    return ResourceExhausted("graphs launch each other more than {} deep (--max-graph-depth)",
                             limit);
  }
  KILN_ASSIGN_OR_RETURN(object.claims.emplace_back(),
                        workspace.quotas().TakeObjectBytes(WeightOf(graph->layout())));
  return graph;
}

Task<v1::CreateGraphResponse> CreateGraph(Call& call, v1::CreateGraphRequest& request) {
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  internal::Description description;
  *description.mutable_graph() = std::move(request);
  KILN_ASSIGN_OR_RETURN(const SharedObject object, call.objects().Make(std::move(description)));
  const auto graph = object->As<StoredGraph>();
  // One that lacks kernels is built at its first launch.
  if (graph->prerequisites().MissingKernels(call.workspace().kernels()).empty()) {
    KILN_RETURN_IF_ERROR(graph->Build(call.workspace().device()));
  }
  v1::CreateGraphResponse response;
  response.set_graph(call.Publish(object));
  return response;
}

}  // namespace

void AddWorkCalls(Registry& registry) {
  registry.calls.Add(Submit);
  registry.calls.Add(Upload);
  registry.calls.Add(Download);
  registry.calls.Add(CreateStream);
  registry.calls.Add(CreateGraph);
  registry.kinds.Add(internal::Description::kStream, "stream", BuildStream);
  registry.kinds.Add(internal::Description::kGraph, "graph",
                     std::bind_front(BuildGraph, std::cref(registry.commands)));
}

}  // namespace kiln::worker
