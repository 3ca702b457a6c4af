// A scene as plain data, which both Kiln and an independent ray caster can draw.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "client/cpp/kiln.h"

namespace kiln::testing {

struct MeshData {
  std::vector<Vec3> vertices;
  std::vector<Triangle> triangles;
};

struct SceneData {
  // A plane must have half extents, and a mesh is an index into `meshes`.
  using Shape = std::variant<Plane, Box, size_t>;

  uint32_t worlds = 1;
  uint32_t bodies = 0;
  std::vector<MeshData> meshes;
  std::vector<std::pair<Shape, InstanceOptions>> instances;
  std::vector<Pose> poses;
  // It must have `fov_y_degrees`, `near` and `quat_wxyz`.
  CameraOptions camera;
};

// Makes the scene in a session, with its poses written.
absl::StatusOr<Scene> CreateScene(const Session& session, const SceneData& data);

struct Pictures {
  std::vector<float> depth;
  std::vector<int32_t> label;
};

// What the camera sees in each world, according to Embree.
Pictures CastWithEmbree(const SceneData& data);

// The fraction of pixels whose depths are within 1e-4 of each other, relative to the reference.
double DepthAgreement(std::span<const float> depth, std::span<const float> reference);

}  // namespace kiln::testing
