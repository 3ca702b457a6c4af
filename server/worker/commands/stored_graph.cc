#include "server/worker/commands/stored_graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"

namespace kiln::worker {
namespace {

using Node = GraphLayout::Node;
using Tick = GraphLayout::Tick;

bool Prints(const Node& node) {
  const auto* dispatch = ActionOf<runtime::Dispatch>(node);
  return dispatch != nullptr && runtime::KernelLog::IsNeededBy(*dispatch->kernel) &&
         !std::ranges::contains(dispatch->launch.groups, 0);
}

absl::Status RecordNode(const Node& node, bool with_timers, runtime::CommandList& list) {
  const auto* signal = ActionOf<SignalStep>(node);
  if (signal == nullptr && std::holds_alternative<Action>(node.content)) {
    return Record(std::get<Action>(node.content), node.label, /*timed=*/false, list);
  }
  if (!(signal != nullptr ? signal->event->timed : with_timers)) return absl::OkStatus();
  // Each launch puts a timestamp of its own in the place of this one.
  KILN_ASSIGN_OR_RETURN(runtime::Timestamp placeholder, list.device().timestamps().Take());
  list.Append(placeholder.record());
  list.Retain(std::make_shared<runtime::Timestamp>(std::move(placeholder)));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<StoredGraph>> StoredGraph::Create(std::vector<Step> steps,
                                                                 std::string_view label) {
  auto stored = std::make_shared<StoredGraph>();
  stored->label_ = label;
  KILN_ASSIGN_OR_RETURN(stored->layout_, GraphLayout::Of(std::move(steps)));
  for (const auto& [index, node] : std::views::enumerate(stored->layout_.nodes)) {
    if (const auto* recordable = ActionOf<runtime::Recordable>(node)) {
      stored->prerequisites_.Add(*recordable);
    } else if (std::holds_alternative<Tick>(node.content) ||
               ActionOf<SignalStep>(node) != nullptr || Prints(node)) {
      stored->reporting_.push_back(index);
    }
  }
  return stored;
}

absl::StatusOr<StoredGraph::Changeable> StoredGraph::FindDispatch(std::string_view label) const {
  if (const size_t count = layout_.dispatches.count(label); count != 1) {
    return InvalidArgument("{} has {} dispatches with the label {}, and a change needs one",
                           ObjectName("graph", label_), count, Quoted(label));
  }
  const uint32_t node = layout_.dispatches.find(label)->second;
  return Changeable{node, ActionOf<runtime::Dispatch>(layout_.nodes[node])};
}

absl::Status StoredGraph::Build(runtime::Device& device, bool timed) {
  Built& built = HasTimers(timed) ? with_timers_ : plain_;
  if (built.graph != nullptr) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(built, Lower(device, HasTimers(timed)));
  let_go_ = std::make_shared<const std::function<void()>>([this] { plain_ = with_timers_ = {}; });
  for (const auto& [dependency, count] : prerequisites_.dependencies()) {
    dependency->OnInvalidated(let_go_);
  }
  prerequisites_.ForgetKernels();
  return absl::OkStatus();
}

absl::StatusOr<StoredGraph::Built> StoredGraph::Lower(runtime::Device& device,
                                                      bool with_timers) const {
  Built built;
  auto list = runtime::CommandList::ForGraph(device);
  // A node becomes a chain of operations. If that is empty, it ends where those before it do.
  std::vector<GraphLayout::NodeSet> ends;
  std::vector<std::vector<uint32_t>> after;
  size_t edges = 0;
  for (const Node& node : layout_.nodes) {
    GraphLayout::NodeSet tail;
    for (const uint32_t earlier : node.after) {
      edges += ends[earlier].size();
      if (edges > GraphLayout::kMaxEdges) return GraphLayout::TooManyEdges();
      tail.insert_range(ends[earlier]);
    }
    built.first_operations.push_back(after.size());
    KILN_RETURN_IF_ERROR(RecordNode(node, with_timers, list));
    for (uint32_t operation = after.size(); operation < list.commands().size(); ++operation) {
      after.emplace_back(tail.begin(), tail.end());
      tail = {operation};
    }
    ends.push_back(std::move(tail));
  }
  KILN_ASSIGN_OR_RETURN(built.graph,
                        runtime::Graph::Create(std::move(list), after,
                                               label_.empty() ? "" : ObjectName("graph", label_)));
  return built;
}

absl::Status StoredGraph::Launch(std::map<uint32_t, runtime::Dispatch> changes, bool timed,
                                 runtime::CommandList& list) const {
  const Built& built = HasTimers(timed) ? with_timers_ : plain_;
  std::vector<const runtime::Timer*> timers;
  if (timed) {
    for (const std::string& label : layout_.timers) {
      KILN_ASSIGN_OR_RETURN(timers.emplace_back(), list.AddTimer(label));
    }
  }

  runtime::GraphChanges operations;
  std::vector<std::pair<std::shared_ptr<runtime::Event>, std::shared_ptr<runtime::Milestone>>>
      signals;
  for (const uint32_t index : reporting_) {
    const Node& node = layout_.nodes[index];
    const uint32_t operation = built.first_operations[index];
    if (const auto* dispatch = ActionOf<runtime::Dispatch>(node)) {
      changes.try_emplace(index, *dispatch);
    } else if (const auto* signal = ActionOf<SignalStep>(node)) {
      KILN_ASSIGN_OR_RETURN(auto milestone,
                            signal->event->NewMilestone(list.device().timestamps()));
      if (const auto& stamp = milestone->timestamp()) operations[operation] = stamp->record();
      signals.emplace_back(signal->event, std::move(milestone));
    } else if (timed) {
      const auto [timer, is_end] = std::get<Tick>(node.content);
      operations[operation] = (is_end ? timers[timer]->end : timers[timer]->start).record();
    }
  }
  for (auto& [index, dispatch] : changes) {
    KILN_ASSIGN_OR_RETURN(operations[built.first_operations[index]],
                          list.Adopt(std::move(dispatch), layout_.nodes[index].label));
  }

  for (const auto& event : layout_.awaited) list.Await(event);
  list.Launch(built.graph, std::move(operations));
  for (auto& [event, milestone] : signals) list.Reach(std::move(event), std::move(milestone));
  return absl::OkStatus();
}

}  // namespace kiln::worker
