#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "backends/host/host_driver.h"

namespace kiln::backends {

using CpuTimestamp = std::chrono::steady_clock::time_point;

// A graph on the CPU. Its nodes run one after another as they were listed, which meets every
// dependency. Running branches side by side would gain little: each launch takes every free core.
class CpuGraph {
 public:
  using Snapshot = std::shared_ptr<const std::vector<Operation>>;

  explicit CpuGraph(std::span<const GraphNode> nodes) {
    for (const GraphNode& node : nodes) operations_.push_back(node.operation);
  }

  void Update(size_t node, const Operation& operation) {
    operations_[node] = operation;
    snapshot_ = nullptr;
  }

  // The operations as they are now, which later updates leave alone.
  const Snapshot& snapshot() {
    if (snapshot_ == nullptr) snapshot_ = std::make_shared<Snapshot::element_type>(operations_);
    return snapshot_;
  }

 private:
  std::vector<Operation> operations_;
  Snapshot snapshot_;
};

// A thread that runs operations in order. Destroying it waits for those that are queued.
class CpuStream {
 public:
  // Cores that help with kernels go to the most urgent streams first.
  static absl::StatusOr<std::unique_ptr<CpuStream>> Create(int urgency);

  // Never waits for an operation.
  void Enqueue(const Operation& operation);

 private:
  using Work = std::variant<Operation, CpuGraph::Snapshot>;

  explicit CpuStream(int urgency);

  void Run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any enqueued_;
  std::vector<Work> queue_;
  std::jthread thread_;
};

}  // namespace kiln::backends
