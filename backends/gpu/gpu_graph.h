#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "backends/driver.h"
#include "backends/gpu/gpu_image.h"
#include "backends/gpu/gpu_kernel.h"
#include "base/overloaded.h"

namespace kiln::backends {

// An executable graph.
//
// It is built node by node. Capturing a stream would be shorter, but HIP captures neither copies
// to images nor events that can be timed.
template <typename Api>
class GpuGraph {
 public:
  static absl::StatusOr<std::unique_ptr<GpuGraph>> Create(const Api& api, Api::Context context,
                                                          std::span<const GraphNode> nodes) {
    std::unique_ptr<GpuGraph> graph(new GpuGraph(api, context));
    KILN_RETURN_IF_ERROR(api.graph_create(&graph->graph_, 0));
    for (const GraphNode& node : nodes) KILN_RETURN_IF_ERROR(graph->Add(node));
    KILN_RETURN_IF_ERROR(api.graph_instantiate(&graph->executable_, graph->graph_, 0));
    return graph;
  }

  GpuGraph(const GpuGraph&) = delete;
  GpuGraph& operator=(const GpuGraph&) = delete;
  ~GpuGraph() {
    if (executable_ != nullptr) api_.graph_exec_destroy(executable_).IgnoreError();
    if (graph_ != nullptr) api_.graph_destroy(graph_).IgnoreError();
  }

  absl::Status Enqueue(Api::Stream stream) const { return api_.graph_launch(executable_, stream); }

  // As Driver::UpdateGraph.
  absl::Status Update(size_t node, const Operation& operation) {
    if (const auto* record = std::get_if<RecordTimestamp>(&operation)) {
      return api_.graph_set_event(executable_, nodes_[node],
                                  std::bit_cast<Event>(record->timestamp));
    }
    return WithKernelNode(std::get<Launch>(operation), [&](const auto* parameters) {
      return api_.graph_set_kernel(executable_, nodes_[node], parameters);
    });
  }

 private:
  using Event = Api::Event;
  using Node = Api::GraphNode;
  using Pointer = Api::Pointer;

  GpuGraph(const Api& api, Api::Context context) : api_(api), context_(context) {}

  static absl::Status WithKernelNode(const Launch& launch, const auto& call) {
    return GpuKernel<Api>::WithArguments(launch, [&](Api::Function function, void** arguments) {
      const auto parameters =
          Api::KernelNode(function, launch.groups, launch.group_size, arguments);
      return call(&parameters);
    });
  }

  absl::Status Add(const GraphNode& node) {
    std::vector<Node> after;
    after.reserve(node.after.size());
    for (const uint32_t index : node.after) after.push_back(nodes_[index]);
    Node* const added = &nodes_.emplace_back();
    return std::visit(Overloaded{
                          [&](const Copy& copy) {
                            return api_.AddCopyNode(
                                added, graph_, after, std::bit_cast<Pointer>(copy.destination),
                                std::bit_cast<Pointer>(copy.source), copy.size_bytes, context_);
                          },
                          [&](const Fill& fill) {
                            typename Api::FillNode parameters = {};
                            parameters.dst = std::bit_cast<Pointer>(fill.destination);
                            parameters.value = fill.value;
                            parameters.elementSize = fill.element_bytes;
                            parameters.width = fill.count;
                            parameters.height = 1;
                            return api_.AddFillNode(added, graph_, after, parameters, context_);
                          },
                          [&](const Launch& launch) {
                            return WithKernelNode(launch, [&](const auto* parameters) {
                              return api_.graph_add_kernel(added, graph_, after.data(),
                                                           after.size(), parameters);
                            });
                          },
                          [&](const RecordTimestamp& record) {
                            return api_.graph_add_event(added, graph_, after.data(), after.size(),
                                                        std::bit_cast<Event>(record.timestamp));
                          },
                          [&](const CopyToImage& copy) {
                            const auto parameters = GpuImage<Api>::Describe(copy);
                            return api_.graph_add_copy_3d(added, graph_, after.data(), after.size(),
                                                          &parameters, context_);
                          },
                          [](const auto& /*signal_or_graph*/) {
                            return Internal("a graph cannot hold a signal or another graph");
                          },
                      },
                      node.operation);
  }

  const Api& api_;
  const Api::Context context_;
  Api::Graph graph_ = {};  // Kept, because updates name its nodes.
  Api::GraphExec executable_ = {};
  std::vector<Node> nodes_;
};

}  // namespace kiln::backends
