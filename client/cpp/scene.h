#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/array.h"
#include "client/cpp/buffer.h"
#include "client/cpp/camera.h"
#include "client/cpp/handle.h"
#include "client/cpp/instance.h"
#include "client/cpp/lidar.h"
#include "client/cpp/light.h"
#include "client/cpp/ray_queries.h"

namespace kiln {

struct SceneOptions {
  uint32_t worlds = 1;
  uint32_t bodies = 0;
  // A fixed capacity for each, which is the second axis of its per-world buffers. If absent, the
  // capacity grows: see Scene::WorldArray.
  std::optional<uint32_t> max_instances;
  std::optional<uint32_t> max_materials;
  std::optional<uint32_t> max_lights;
  std::string label;
  // Leaves Scene::poses empty. They are then the WorldArray "poses", which may be narrow: the
  // bodies beyond its columns have the identity.
  bool defer_poses = false;
};

// Many worlds that hold the same instances and lights, on bodies whose poses differ. Frames that
// were submitted before one of those came or went do not show the change; graphs stay valid.
class Scene {
 public:
  uint64_t handle() const { return handle_->value(); }
  uint32_t worlds() const { return worlds_; }
  uint32_t bodies() const { return bodies_; }
  // Pose [worlds, bodies]; each is the identity until written.
  const Buffer& poses() const { return poses_; }

  absl::StatusOr<Instance> AddPlane(const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> AddBox(Vec3 half_extents, const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> AddMesh(const Mesh& mesh, const InstanceOptions& options = {}) const;
  absl::StatusOr<Instance> Add(const Shape& shape, const InstanceOptions& options = {}) const;
  // Adds all of them, or none.
  absl::StatusOr<std::vector<Instance>> AddAll(
      std::span<const std::pair<Shape, InstanceOptions>> instances) const;
  // Removes them in runs of 65,536, each wholly or not at all.
  absl::Status RemoveAll(std::span<const Instance> instances) const;
  // For a caller that cannot hand on what it has added: removes them before the session's next
  // call. It does not wait, and ignores those that are gone.
  void Withdraw(std::span<const Instance> instances) const;
  void Withdraw(const Light& light) const;

  // A scene with no light but a sky has a sun, a headlight and some ambient light.
  absl::StatusOr<Light> AddLight(const LightOptions& options) const;

  absl::StatusOr<Camera> AddCamera(const CameraOptions& options) const;
  absl::StatusOr<Lidar> AddLidar(const LidarOptions& options) const;
  absl::StatusOr<RayQueries> AddRayQueries(const RayQueriesOptions& options) const;

  // The number by which per-world buffers name it. That is its own until the next frame, and from
  // then on while you hold it, an instance was added with it, or one of those buffers names it.
  absl::StatusOr<uint32_t> IndexOf(const Mesh& mesh) const;
  absl::StatusOr<uint32_t> IndexOf(const Material& material) const;

  // What else may differ between worlds. Each is made when it is first asked for, and starts with
  // the values that things were added with, as does the place of each that is added later.
  //
  // [worlds, instances] of Pose, Vec3 and Vec3:
  absl::StatusOr<Array> local_poses() const { return WorldArray("local_poses"); }
  absl::StatusOr<Array> scales() const { return WorldArray("scales"); }
  absl::StatusOr<Array> colors() const { return WorldArray("colors"); }
  // Of Vec3: half extents or radii. With a half length: radius, radius and half length.
  absl::StatusOr<Array> sizes() const { return WorldArray("sizes"); }
  // Of uint8_t.
  absl::StatusOr<Array> visible() const { return WorldArray("visible"); }
  // Of int32_t, from IndexOf. Naming no mesh hides the instance, and no material makes it matt.
  absl::StatusOr<Array> meshes() const { return WorldArray("meshes"); }
  absl::StatusOr<Array> materials() const { return WorldArray("materials"); }
  // MaterialParameters [worlds, materials], and LightParameters [worlds, lights].
  absl::StatusOr<Array> material_parameters() const { return WorldArray("material_parameters"); }
  absl::StatusOr<Array> lights() const { return WorldArray("lights"); }
  // ClassicSurface [worlds, instances], which only classic cameras read.
  absl::StatusOr<Array> classic_surfaces() const { return WorldArray("classic_surfaces"); }
  // SparsePose [worlds, kSparsePoseColumns], which move a few instances and cost the others
  // nothing.
  absl::StatusOr<Array> sparse_poses() const { return WorldArray("sparse_poses"); }
  // One of those, by its name. Its second axis is the scene's capacity: twice what is in use, up to
  // a multiple of 16. Things beyond that have the values that they were added with, until this
  // gives a wider array with the same values. The old one, and graphs that use it, then fail with
  // FAILED_PRECONDITION. So does this, while a view of the old one lives.
  //
  // A free place holds words that stand for "as added", which as floats are NaN.
  //
  // Unless `columns` is 0, an array with that many will do in place of the capacity.
  absl::StatusOr<Array> WorldArray(std::string_view name, uint32_t columns = 0) const;

 private:
  friend class Session;
  struct State;

  Scene(SharedHandle handle, Buffer poses, const SceneOptions& options);

  const std::shared_ptr<Connection>& connection() const { return handle_->connection(); }

  SharedHandle handle_;
  Buffer poses_;
  uint32_t worlds_;
  uint32_t bodies_;
  std::shared_ptr<State> state_;
};

}  // namespace kiln
