#include "server/worker/commands/graph_layout.h"

#include <memory>
#include <ranges>
#include <string>
#include <vector>

#include "server/worker/commands/stored_graph.h"
#include "tests/status_matchers.h"

namespace kiln::worker {
namespace {

using Edges = std::vector<GraphLayout::NodeSet>;
using testing::Ok;

struct SharedState final : runtime::Dependency {
  runtime::KernelList Kernels() const override { return kernels; }
  absl::Status Prepare(runtime::CommandList& /*list*/, const runtime::Stream& /*stream*/,
                       uint32_t /*runs*/, std::optional<uint32_t> /*serial*/) override {
    return absl::OkStatus();
  }

  runtime::KernelList kernels;
};

Step WorkOn(uint64_t branch, SharedState* state = nullptr) {
  return {.action = runtime::Recordable{.kernels = {{"work"}}, .dependency = state},
          .branch = branch};
}

Edges EdgesOf(const GraphLayout& layout) {
  Edges edges;
  for (const GraphLayout::Node& node : layout.nodes) edges.push_back(node.after);
  return edges;
}

TEST_CASE("branches are ordered by their events, and by nothing else") {
  const auto fork = std::make_shared<runtime::Event>();
  const auto join = std::make_shared<runtime::Event>();
  const auto outside = std::make_shared<runtime::Event>();
  const GraphLayout layout = Ok(GraphLayout::Of({
      {SignalStep{fork}, "", 0},  // 0
      {WaitStep{fork}, "", 1},
      {WaitStep{outside}, "", 1},
      WorkOn(1),                  // 1
      WorkOn(0),                  // 2
      {SignalStep{join}, "", 1},  // 3
      {WaitStep{join}, "", 0},
      WorkOn(0),  // 4
      WorkOn(2),  // 5
  }));
  CHECK(EdgesOf(layout) == Edges{{}, {0}, {0}, {1}, {2, 3}, {}});
  CHECK(layout.ends == GraphLayout::NodeSet{3, 4, 5});
  CHECK(layout.awaited == std::set{outside});
}

TEST_CASE("all branches of a launched graph lie between its neighbours") {
  const auto inner = Ok(StoredGraph::Create({WorkOn(0), WorkOn(1), WorkOn(1)}));
  const GraphLayout layout = Ok(GraphLayout::Of({WorkOn(0), {LaunchStep{inner}}, WorkOn(0)}));
  CHECK(EdgesOf(layout) == Edges{{}, {0}, {0}, {2}, {1, 3}});
}

TEST_CASE("work that shares a dependency runs in turn, and a graph says what all of it needs") {
  SharedState state;
  const auto inner = Ok(StoredGraph::Create({WorkOn(0, &state), WorkOn(1)}));
  const auto outer = Ok(StoredGraph::Create({{LaunchStep{inner}}, WorkOn(1, &state)}));
  CHECK(EdgesOf(outer->layout()) == Edges{{}, {}, {0}});
  CHECK(outer->prerequisites().dependencies().at(&state) == 2);

  runtime::BuiltinKernels loaded;
  const auto missing = [&] {
    return outer->prerequisites().MissingKernels(loaded) |
           std::views::transform(&runtime::BuiltinKernel::key) | std::ranges::to<std::vector>();
  };
  state.kernels = {{"work"}, {"grown"}};
  CHECK(missing() == std::vector<std::string>{"work", "grown"});
  loaded.Add("work", nullptr);
  CHECK(missing() == std::vector<std::string>{"grown"});
}

TEST_CASE("a graph whose edges multiply is refused") {
  std::vector<Step> branches;
  branches.reserve(1100);
  for (uint64_t branch = 0; branch < 1100; ++branch) branches.push_back(WorkOn(branch));
  const Step wide = {LaunchStep{Ok(StoredGraph::Create(branches))}};
  testing::CheckFails(GraphLayout::Of({wide, wide}), absl::StatusCode::kResourceExhausted,
                      {"1048576 dependencies"});
}

}  // namespace
}  // namespace kiln::worker
