#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <glm/vec3.hpp>

#include "server/render/layout.h"
#include "server/render/tree.h"
#include "server/runtime/buffer.h"

namespace kiln::render {

// A Tree on the device, which any number of instances and worlds share.
struct Mesh {
  runtime::SharedBuffer nodes;
  runtime::SharedBuffer triangles;
  Bounds bounds;
};

// A shape on a body, in every world. Its values have been checked.
struct Instance {
  Shape shape = Shape::kNone;
  std::shared_ptr<const Mesh> mesh;
  // Of a plane, whose first two may be infinite, or a box.
  glm::vec3 half_extents = {};
  int32_t body = kNoBody;
  Pose on_body;
  glm::vec3 scale = {1, 1, 1};
  glm::vec3 color = {};
  int32_t label = 0;
};

// Worlds that hold the same instances, on bodies whose poses differ. The instances are kept on the
// host, and each sensor copies them to the device in its own stream's order.
class Scene {
 public:
  struct Options {
    std::string name;  // Such as "scene 'kitchen'".
    uint32_t worlds = 0;
    uint32_t bodies = 0;
    uint32_t max_instances = 0;
    runtime::SharedBuffer poses;  // Pose [worlds, bodies].
  };

  // The instances at one moment. Whoever holds it keeps their meshes alive.
  struct Snapshot {
    uint64_t version = 0;
    std::vector<DeviceInstance> table;
    std::vector<std::shared_ptr<const Mesh>> meshes;
  };

  explicit Scene(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }

  // Puts it at `index`, or at the lowest one that is free, and returns where.
  absl::StatusOr<uint32_t> Add(Instance instance, std::optional<uint32_t> index);
  void Remove(uint32_t index);

  // The same one, until an instance comes or goes.
  const std::shared_ptr<const Snapshot>& snapshot();

 private:
  void Changed();

  Options options_;
  std::vector<Instance> slots_;
  std::set<uint32_t> free_slots_;
  uint64_t version_ = 1;
  std::shared_ptr<const Snapshot> snapshot_;
};

// Keeps an instance in its scene for as long as it lives.
class Placement {
 public:
  Placement(std::shared_ptr<Scene> scene, uint32_t index)
      : scene_(std::move(scene)), index_(index) {}
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() { scene_->Remove(index_); }

  uint32_t index() const { return index_; }

 private:
  std::shared_ptr<Scene> scene_;
  uint32_t index_;
};

}  // namespace kiln::render
