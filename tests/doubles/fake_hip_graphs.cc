// Graphs, and the executables that are made from them.

#include <algorithm>
#include <deque>
#include <queue>
#include <span>

#include <absl/base/no_destructor.h>

#include "backends/launch_abi.h"
#include "tests/doubles/fake_hip.h"

namespace kiln::fake_hip {
namespace {

struct Graph : Object {
  struct Entry {
    Work work;
    std::vector<uint32_t> after;
    hipGraphNode_t handle = nullptr;
  };

  std::vector<Entry> entries;
};

struct Node : Object {
  const Graph* graph = nullptr;
  uint32_t index = 0;
};

struct Executable : Object {
  backends::GraphId id = {};
  // In the order that they run.
  std::vector<Work> works;
  std::map<hipGraphNode_t, uint32_t> positions;
  // One for each update of a kernel. None is used again (ROCm/rocm-systems 10713).
  std::deque<Charge> argument_slots;
};

// Executables that were destroyed after a launch. HIP lets their launches finish.
std::vector<std::shared_ptr<Executable>>& Destroyed() {
  static absl::NoDestructor<std::vector<std::shared_ptr<Executable>>> destroyed;
  return *destroyed;
}

void AddNode(hipGraphNode_t* handle, hipGraph_t graph, std::span<const hipGraphNode_t> after,
             Work work) {
  const std::shared_ptr<Graph> owner = Find<Graph>(graph);
  Graph::Entry entry = {.work = std::move(work)};
  for (hipGraphNode_t dependency : after) {
    const std::shared_ptr<Node> earlier = Find<Node>(dependency);
    Require(earlier->graph == owner.get() && !std::ranges::contains(entry.after, earlier->index),
            "dependencies must be distinct nodes of the same graph");
    entry.after.push_back(earlier->index);
  }
  const auto node = std::make_shared<Node>();
  node->graph = owner.get();
  node->index = owner->entries.size();
  Publish(handle, node);
  entry.handle = *handle;
  owner->entries.push_back(std::move(entry));
}

// Of the nodes that may run, always the one that was added last.
std::vector<uint32_t> LeastNaturalOrder(const Graph& graph) {
  std::vector<std::vector<uint32_t>> followers(graph.entries.size());
  std::vector<size_t> waits_for(graph.entries.size());
  std::priority_queue<uint32_t> ready;
  for (uint32_t i = 0; i < graph.entries.size(); ++i) {
    for (const uint32_t earlier : graph.entries[i].after) followers[earlier].push_back(i);
    waits_for[i] = graph.entries[i].after.size();
    if (waits_for[i] == 0) ready.push(i);
  }
  std::vector<uint32_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const uint32_t follower : followers[order.back()]) {
      if (--waits_for[follower] == 0) ready.push(follower);
    }
  }
  return order;
}

void Replace(hipGraphExec_t executable, hipGraphNode_t node, Work work) {
  const std::shared_ptr<Executable> target = Find<Executable>(executable);
  Find<Node>(node);  // Its graph must still exist.
  Require(target->positions.contains(node), "the node must be of the executable's graph");
  const uint32_t position = target->positions[node];
  Require(target->works[position].operation.index() == work.operation.index(),
          "a node must keep its kind");
  Check(Engine().UpdateGraph(target->id, position, work.operation));
  target->works[position] = std::move(work);
}

}  // namespace

void FreeDestroyedExecutables() {
  std::erase_if(Destroyed(), [](const std::shared_ptr<Executable>& executable) {
    if (executable->InUse()) return false;
    Engine().DestroyGraph(executable->id);
    return true;
  });
}

extern "C" {

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  return Serve(__func__, [&] {
    Require(flags == 0, "there are no flags");
    Publish(graph, std::make_shared<Graph>());
  });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return Serve(__func__, [&] {
    const std::shared_ptr<Graph> destroyed = Withdraw<Graph>(graph);
    for (const Graph::Entry& entry : destroyed->entries) Withdraw<Node>(entry.handle);
  });
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* after, size_t after_count,
                                   void* destination, const void* source, size_t size_bytes,
                                   hipMemcpyKind kind) {
  return Serve(__func__, [&] {
    Require(!IsOrdinaryHostMemory(destination) && !IsOrdinaryHostMemory(source),
            "a graph must copy only memory that HIP knows");
    AddNode(node, graph, {after, after_count}, CopyWork(destination, source, size_bytes, kind));
  });
}

hipError_t hipDrvGraphAddMemcpyNode(hipGraphNode_t* node, hipGraph_t graph,
                                    const hipGraphNode_t* after, size_t after_count,
                                    const HIP_MEMCPY3D* copy, hipCtx_t context) {
  return Serve(__func__, [&] {
    Require(context != nullptr, "there must be a context");
    AddNode(node, graph, {after, after_count}, ImageCopyWork(*copy));
  });
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t after_count,
                                 const hipMemsetParams* fill) {
  return Serve(__func__, [&] { AddNode(node, graph, {after, after_count}, FillWork(*fill)); });
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t after_count,
                                 const hipKernelNodeParams* launch) {
  return Serve(__func__, [&] { AddNode(node, graph, {after, after_count}, LaunchWork(*launch)); });
}

hipError_t hipGraphAddEventRecordNode(hipGraphNode_t* node, hipGraph_t graph,
                                      const hipGraphNode_t* after, size_t after_count,
                                      hipEvent_t event) {
  return Serve(__func__, [&] { AddNode(node, graph, {after, after_count}, RecordWork(event)); });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long flags) {
  return Serve(__func__, [&] {
    Require(flags == 0, "there are no flags");
    const std::shared_ptr<Graph> source = Find<Graph>(graph);
    const auto created = std::make_shared<Executable>();
    std::vector<backends::Operation> operations;
    for (const uint32_t index : LeastNaturalOrder(*source)) {
      const Graph::Entry& entry = source->entries[index];
      created->positions[entry.handle] = operations.size();
      created->works.push_back(entry.work);
      operations.push_back(entry.work.operation);
    }
    created->id = Check(Engine().CreateGraph(operations));
    Publish(executable, created);
  });
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch) {
  return Serve(__func__, [&] {
    Replace(executable, node, LaunchWork(*launch));
    Find<Executable>(executable)->argument_slots.emplace_back(backends::kMaxArgumentBytes);
  });
}

hipError_t hipGraphExecEventRecordNodeSetEvent(hipGraphExec_t executable, hipGraphNode_t node,
                                               hipEvent_t event) {
  return Serve(__func__, [&] { Replace(executable, node, RecordWork(event)); });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return Serve(__func__, [&] {
    const std::shared_ptr<Executable> launched = Find<Executable>(executable);
    Work all = {backends::LaunchGraph{launched->id}, {launched}};
    for (const Work& work : launched->works) all.uses.append_range(work.uses);
    Submit(stream, all);
  });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return Serve(__func__, [&] {
    const std::shared_ptr<Executable> destroyed = Find<Executable>(executable);
    Objects().erase(std::bit_cast<uintptr_t>(executable));
    if (destroyed->last_uses.empty()) {
      Engine().DestroyGraph(destroyed->id);
    } else {
      Destroyed().push_back(destroyed);
    }
    if (PlayedRelease().frees_executable_when_done()) FreeDestroyedExecutables();
  });
}

}  // extern "C"
}  // namespace kiln::fake_hip
