#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backends/driver.h"

namespace kiln::backends {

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

}  // namespace kiln::backends
