#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/camera.h"
#include "client/cpp/handle.h"

namespace kiln {

// One row of Scene::poses().
struct Pose {
  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
};

// Triangles under a tree, which any number of instances and worlds share.
class Mesh {
 public:
  explicit Mesh(SharedHandle handle) : handle_(std::move(handle)) {}

  uint64_t handle() const { return handle_->value(); }

 private:
  SharedHandle handle_;
};

// The local XY plane.
struct Plane {
  // Endless if absent.
  std::optional<std::array<float, 2>> half_extents;
};

struct Box {
  Vec3 half_extents = {0, 0, 0};
};

using Shape = std::variant<Plane, Box, Mesh>;

struct InstanceOptions {
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  // Its pose on the body. The shape is scaled, then turned, then moved.
  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
  Vec3 scale = {1, 1, 1};
  // Linear RGB; light grey if absent.
  std::optional<Vec3> color;
  int32_t label = 0;
};

// A shape in every world of a scene. The scene owns it: it stays until Remove is called.
class Instance {
 public:
  Instance(SharedHandle scene, uint64_t id, uint32_t index)
      : scene_(std::move(scene)), id_(id), index_(index) {}

  // The lowest index that was free in the scene.
  uint32_t index() const { return index_; }

  absl::Status Remove() const;

 private:
  SharedHandle scene_;
  uint64_t id_;
  uint32_t index_;
};

struct SceneOptions {
  uint32_t worlds = 1;
  uint32_t bodies = 0;
  // 4,096 if absent.
  std::optional<uint32_t> max_instances;
  std::string label;
};

// Many worlds that hold the same instances, on bodies whose poses differ. Frames that were
// submitted before an instance came or went do not show the change; graphs stay valid.
class Scene {
 public:
  Scene(SharedHandle handle, Buffer poses, uint32_t worlds, uint32_t bodies)
      : handle_(std::move(handle)), poses_(std::move(poses)), worlds_(worlds), bodies_(bodies) {}

  uint64_t handle() const { return handle_->value(); }
  uint32_t worlds() const { return worlds_; }
  uint32_t bodies() const { return bodies_; }
  // Pose [worlds, bodies]; each is the identity until written.
  const Buffer& poses() const { return poses_; }

  absl::StatusOr<Instance> AddPlane(const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> AddBox(Vec3 half_extents, const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> AddMesh(const Mesh& mesh, const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> Add(const Shape& shape, const InstanceOptions& options = {}) const;
  // Adds all of them in one call, or none.
  absl::StatusOr<std::vector<Instance>> AddAll(
      std::span<const std::pair<Shape, InstanceOptions>> instances) const;

  // Compiles the camera's kernels, unless they are cached.
  absl::StatusOr<Camera> AddCamera(const CameraOptions& options) const;

 private:
  SharedHandle handle_;
  Buffer poses_;
  uint32_t worlds_;
  uint32_t bodies_;
};

}  // namespace kiln
