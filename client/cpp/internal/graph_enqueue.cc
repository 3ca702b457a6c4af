// Launching a graph in the order of one of this process's GPU streams.

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "client/cpp/graph.h"
#include "client/cpp/internal/frame_claim.h"
#include "client/cpp/internal/graph_state.h"

namespace kiln {
namespace {

using backends::ClientGpu;
using backends::DeviceAddress;

absl::Status CheckBindings(const Connection& connection, const Bindings& bindings) {
  for (const auto* some : {&bindings.inputs, &bindings.outputs}) {
    for (const Binding& each : *some) {
      if (&each.buffer.connection() != &connection) {
        return InvalidArgument("{} belongs to another session than the graph",
                               each.buffer.bounds().name);
      }
      KILN_RETURN_IF_ERROR(
          ByteRange::Within(each.buffer.bounds(), each.offset, each.size_bytes, "copy").status());
    }
  }
  return absl::OkStatus();
}

bool IsOnGpu(const Binding& binding) { return binding.gpu.has_value(); }

// The caller's copies would overtake earlier work that uses their buffers.
absl::Status AwaitSession(Link& link) {
  return link.IsAllKnownFinished() ? absl::OkStatus() : link.Wait({.keep_failures = true}).status();
}

// On the CPU adapter the caller copies for itself, as a GPU's stream would, so that a fault has no
// transfer to lose. The session must have no work under way.
absl::Status CopyInPlace(std::span<const Binding> bindings, bool are_inputs) {
  for (const Binding& each : bindings) {
    if (each.size_bytes == 0) continue;
    KILN_ASSIGN_OR_RETURN(const View view,
                          each.buffer.Share({.ordering = ViewOptions::Ordering::kByCaller}));
    void* const in_buffer = static_cast<std::byte*>(view.data()) + each.offset;
    std::memmove(are_inputs ? in_buffer : each.data, are_inputs ? each.data : in_buffer,
                 each.size_bytes);
  }
  return absl::OkStatus();
}

absl::Status Write(const Binding& input) {
  if (input.gpu) {
    return input.buffer.WriteFromGpu({*input.gpu, input.data, input.size_bytes}, {input.offset});
  }
  return input.buffer.WriteBytes({static_cast<const std::byte*>(input.data), input.size_bytes},
                                 {input.offset});
}

absl::Status Read(const Binding& output) {
  if (!output.gpu) {
    return output.buffer.ReadBytes({static_cast<std::byte*>(output.data), output.size_bytes},
                                   {output.offset});
  }
  KILN_ASSIGN_OR_RETURN(const ClientGpu* gpu,
                        ClientGpu::Open(output.gpu->backend, output.gpu->ordinal));
  std::vector<std::byte> bytes(output.size_bytes);
  KILN_RETURN_IF_ERROR(output.buffer.ReadBytes(bytes, {output.offset}));
  KILN_RETURN_IF_ERROR(gpu->Synchronize());
  const backends::Copy copy = {std::bit_cast<DeviceAddress>(output.data),
                               std::bit_cast<DeviceAddress>(bytes.data()), bytes.size()};
  return bytes.empty() ? absl::OkStatus() : gpu->Run({&copy, 1});
}

// The inputs or the outputs of a launch.
struct Transfers {
  // From the process's memory to the buffers'.
  std::vector<backends::Copy> on_stream;
  std::vector<const Binding*> through_host;
};

// `views` gets what keeps the buffers' addresses valid.
absl::StatusOr<Transfers> TransfersOf(std::span<const Binding> bindings, const Gpu& gpu,
                                      std::vector<View>& views) {
  Transfers transfers;
  for (const Binding& each : bindings) {
    if (each.size_bytes == 0) continue;
    if (each.gpu == gpu) {
      KILN_ASSIGN_OR_RETURN(const View view,
                            each.buffer.Share({.ordering = ViewOptions::Ordering::kByCaller}));
      if (view.gpu()) {
        transfers.on_stream.push_back({std::bit_cast<DeviceAddress>(view.data()) + each.offset,
                                       std::bit_cast<DeviceAddress>(each.data), each.size_bytes});
        views.push_back(view);
        continue;
      }
    }
    transfers.through_host.push_back(&each);
  }
  return transfers;
}

}  // namespace

absl::Status Graph::Content::Prepare() {
  Connection& connection = *handle->connection();
  const uint64_t edits = connection.edits();
  if (const std::scoped_lock lock(mutex); prepared_after == edits) return absl::OkStatus();
  v1::Request request;
  request.mutable_prepare_graph()->set_graph(handle->value());
  absl::Status status;
  do {  // A fault aborts the call, but costs it nothing.
    status = connection.Call(request).status();
  } while (absl::IsAborted(status));
  KILN_RETURN_IF_ERROR(status);
  KILN_ASSIGN_OR_RETURN(const uint64_t nothing, connection.link().Submit({}, /*stream=*/0));
  KILN_RETURN_IF_ERROR(connection.link().Wait({.ticket = nothing, .keep_failures = true}).status());
  const std::scoped_lock lock(mutex);
  prepared_after = edits;
  ticket.emplace(handle->connection(), nothing);
  return absl::OkStatus();
}

void Graph::Content::NoteRung() {
  const std::scoped_lock lock(mutex);
  for (const auto& claim : effects.claims) {
    if (ticket) claim->MakeCurrent(*ticket, Stream());
  }
}

absl::Status Graph::Run(const Bindings& bindings) const {
  const std::shared_ptr<Content> content = state_->content();
  Connection& connection = *content->handle->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("an enqueued launch"));
  KILN_RETURN_IF_ERROR(CheckBindings(connection, bindings));
  Link& link = connection.link();
  const auto ring = [&] {
    KILN_RETURN_IF_ERROR(connection.AwaitViews());
    KILN_RETURN_IF_ERROR(content->Prepare());
    KILN_RETURN_IF_ERROR(link.SendAll());
    content->NoteRung();
    return connection.doorbells().RingAndWait(content->handle->value());
  };
  if (link.uses_shared_memory() && connection.adapter().buffers_on_host &&
      std::ranges::none_of(bindings.inputs, IsOnGpu) &&
      std::ranges::none_of(bindings.outputs, IsOnGpu)) {
    if (!bindings.inputs.empty()) KILN_RETURN_IF_ERROR(AwaitSession(link));
    KILN_RETURN_IF_ERROR(CopyInPlace(bindings.inputs, /*are_inputs=*/true));
    KILN_RETURN_IF_ERROR(ring());
    return CopyInPlace(bindings.outputs, /*are_inputs=*/false);
  }
  for (const Binding& input : bindings.inputs) KILN_RETURN_IF_ERROR(Write(input));
  if (link.uses_shared_memory()) {
    KILN_RETURN_IF_ERROR(ring());
  } else {
    KILN_ASSIGN_OR_RETURN(const Ticket ticket, Launch());
    KILN_RETURN_IF_ERROR(ticket.Wait().status());
  }
  for (const Binding& output : bindings.outputs) KILN_RETURN_IF_ERROR(Read(output));
  return absl::OkStatus();
}

absl::Status Graph::Enqueue(void* gpu_stream, const Bindings& bindings) const {
  const std::shared_ptr<Content> content = state_->content();
  Connection& connection = *content->handle->connection();
  Link& link = connection.link();
  const Adapter& adapter = connection.adapter();
  if (!link.uses_shared_memory() || adapter.buffers_on_host) return Run(bindings);
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("an enqueued launch"));
  KILN_RETURN_IF_ERROR(CheckBindings(connection, bindings));
  KILN_RETURN_IF_ERROR(connection.CheckEnqueued());
  KILN_ASSIGN_OR_RETURN(const ClientGpu* gpu, connection.OpenGpu());
  KILN_ASSIGN_OR_RETURN(const bool is_captured, gpu->IsCapturing(gpu_stream));

  const auto views = std::make_shared<std::vector<View>>();
  const Gpu own = {adapter.backend, gpu->ordinal()};
  KILN_ASSIGN_OR_RETURN(const Transfers inputs, TransfersOf(bindings.inputs, own, *views));
  KILN_ASSIGN_OR_RETURN(Transfers outputs, TransfersOf(bindings.outputs, own, *views));
  for (backends::Copy& copy : outputs.on_stream) std::swap(copy.source, copy.destination);
  for (const Transfers& some : {inputs, outputs}) {
    if (!is_captured || some.through_host.empty()) continue;
    return FailedPrecondition(
        "the copy for {} would go through the host, which no graph capture can hold: both ends "
        "must be in the memory of {}:{}",
        some.through_host.front()->buffer.bounds().name, own.backend, own.ordinal);
  }
  KILN_RETURN_IF_ERROR(content->Prepare());
  if (!views->empty()) KILN_RETURN_IF_ERROR(AwaitSession(link));
  for (const Binding* input : inputs.through_host) KILN_RETURN_IF_ERROR(Write(*input));
  KILN_RETURN_IF_ERROR(link.SendAll());

  // From here on, the session's submissions and edits wait for the stream as they do for a view.
  content->is_enqueued = true;
  const std::shared_ptr<const void> use = connection.NoteGpuUse(*gpu);
  const uint64_t graph = content->handle->value();
  KILN_RETURN_IF_ERROR(gpu->CopyOn(gpu_stream, inputs.on_stream));
  if (is_captured) {
    const auto on_replay = [state = std::weak_ptr(state_)] {
      if (const auto alive = state.lock()) alive->content()->NoteRung();
    };
    const auto kept = std::make_shared<std::pair<decltype(views), decltype(use)>>(views, use);
    KILN_RETURN_IF_ERROR(
        connection.doorbells().CaptureRing(*gpu, gpu_stream, graph, {on_replay, kept}));
  } else {
    KILN_RETURN_IF_ERROR(connection.doorbells().Ring(*gpu, gpu_stream, graph));
    content->NoteRung();
  }
  KILN_RETURN_IF_ERROR(gpu->CopyOn(gpu_stream, outputs.on_stream));
  for (const Binding* output : outputs.through_host) KILN_RETURN_IF_ERROR(Read(*output));
  return absl::OkStatus();
}

bool Graph::IsCaptured() const {
  const SharedHandle graph = state_->content()->handle;
  Connection& connection = *graph->connection();
  return connection.link().CheckNotForked().ok() &&
         connection.doorbells().IsCaptured(graph->value());
}

}  // namespace kiln
