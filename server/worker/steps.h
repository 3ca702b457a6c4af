// Commands from the wire, once they have been checked.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <variant>
#include <vector>

#include "kiln/v1/command.pb.h"
#include "server/render/camera.h"
#include "server/runtime/command_list.h"
#include "server/worker/object.h"

namespace kiln::worker {

struct CopyStep {
  runtime::BufferSpan source;
  runtime::BufferSpan destination;
};

struct FillStep {
  runtime::BufferSpan destination;
  uint32_t pattern = 0;
};

// A camera is a step only of a graph: to render is to launch its Sensor's.
using Step = std::variant<CopyStep, FillStep, runtime::Dispatch, std::shared_ptr<StoredGraph>,
                          std::shared_ptr<render::Camera>>;

struct Sensor {
  std::shared_ptr<StoredGraph> frame;
};

// In one submission, or in one graph with all that it launches.
inline constexpr size_t kMaxCommands = 65536;

absl::StatusOr<std::vector<Step>> CheckCommands(
    const google::protobuf::RepeatedPtrField<v1::Command>& commands, const Resolver& objects);

// The list that runs `steps` on `stream`.
absl::StatusOr<runtime::CommandList> Record(runtime::Device& device, std::vector<Step> steps,
                                            const runtime::Stream& stream);

// Steps that one driver launch runs. The driver's graph is made when it is first needed, and again
// when a scene has outgrown the plan of one of its cameras.
class StoredGraph {
 public:
  // Takes in the steps of any graphs that `steps` launch.
  static absl::StatusOr<std::shared_ptr<StoredGraph>> Create(std::vector<Step> steps);

  // Makes the driver's graph, unless that is up to date.
  absl::Status Build(runtime::Device& device);
  // Valid once it is built.
  const std::shared_ptr<const runtime::Graph>& graph() const { return graph_; }
  auto cameras() const { return std::views::keys(plans_); }

 private:
  // Each graph keeps those that it launches, and letting go of them recurses.
  static constexpr int kMaxDepth = 32;

  int depth_ = 1;
  std::vector<Step> steps_;
  std::shared_ptr<const runtime::Graph> graph_;
  // Each camera of the steps, with the plan that `graph_` holds.
  std::map<render::Camera*, std::shared_ptr<const render::Camera::Plan>> plans_;
};

}  // namespace kiln::worker
