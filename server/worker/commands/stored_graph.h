#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/runtime/graph.h"
#include "server/worker/commands/graph_layout.h"
#include "server/worker/commands/steps.h"

namespace kiln::worker {

// Steps that one driver launch runs. The driver's graph is made when it is first needed, and is
// dropped as soon as one of its dependencies is invalidated.
class StoredGraph {
 public:
  struct Changeable {
    uint32_t node = 0;
    const runtime::Dispatch* dispatch = nullptr;
  };

  static absl::StatusOr<std::shared_ptr<StoredGraph>> Create(std::vector<Step> steps,
                                                             std::string_view label = "");

  const GraphLayout& layout() const { return layout_; }
  const Prerequisites& prerequisites() const { return prerequisites_; }
  // How many of its nodes each launch must handle one by one.
  size_t NodesPerLaunch(runtime::Device& device) const {
    return device.launch_gate() ? layout_.nodes.size() : reporting_.size();
  }
  // The one dispatch of its own that has this label.
  absl::StatusOr<Changeable> FindDispatch(std::string_view label) const;

  // Makes the driver's graph, unless it has one; no kernel may be missing. Timed launches have
  // another, so that the rest do not pay for the timestamps of labelled steps.
  absl::Status Build(runtime::Device& device, bool timed = false);
  // Adds a launch of what Build made to `list`. `changes` are as in LaunchStep.
  absl::Status Launch(std::map<uint32_t, runtime::Dispatch> changes, bool timed,
                      runtime::CommandList& list) const;

 private:
  struct Built {
    std::shared_ptr<runtime::Graph> graph;
    // For each node of the layout, the first of the driver's that it became, if any.
    std::vector<uint32_t> first_operations;
  };

  bool HasTimers(bool timed) const { return timed && !layout_.timers.empty(); }
  absl::StatusOr<Built> Lower(runtime::Device& device, bool with_timers) const;

  std::string label_;
  GraphLayout layout_;
  // The nodes that report to each launch alone, and so change with each: timestamps, signals and
  // dispatches that print.
  std::vector<uint32_t> reporting_;
  Built plain_;
  Built with_timers_;
  Prerequisites prerequisites_;
  // Drops the driver's graphs, and with them the memory that was recorded into them.
  std::shared_ptr<const std::function<void()>> let_go_;
};

}  // namespace kiln::worker
