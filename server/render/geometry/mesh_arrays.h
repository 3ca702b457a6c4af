// A mesh on the host: as a client gives it, and as kernels read it.

#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <vector>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>
#include <glm/vec4.hpp>

#include "base/status.h"
#include "server/render/geometry/bvh_records.h"
#include "server/render/geometry/clusters.h"
#include "server/render/layout.h"

namespace kiln::render {

struct MeshInput {
  std::span<const glm::vec3> vertices;
  std::span<const glm::uvec3> triangles;
  // Each is empty, or has one for each vertex.
  std::span<const glm::vec3> normals;
  std::span<const glm::vec2> uvs;
  std::span<const glm::vec3> colors;
  std::span<const glm::vec2> second_uvs;
};

// Owns the arrays of a MeshInput.
struct MeshData {
  MeshInput view() const { return {vertices, triangles, normals, uvs, colors, second_uvs}; }

  std::vector<glm::vec3> vertices;
  std::vector<glm::uvec3> triangles;
  std::vector<glm::vec3> normals;
  std::vector<glm::vec2> uvs;
  std::vector<glm::vec3> colors;
  std::vector<glm::vec2> second_uvs;
};

// See kiln.v1.CreateMeshRequest.HeightField. Both sizes are at least 2.
MeshData HeightFieldMesh(std::span<const float> heights, uint32_t rows, uint32_t columns);

// What can be told of a mesh before it is built.
struct MeshCounts {
  // Its MeshArrays take no less, whatever its shape.
  uint64_t LeastArrayBytes() const;
  // About how much of the host's memory its input and its building take.
  uint64_t BuildBytes() const;
  // Whether its MeshArrays leave out the vertices that no triangle has.
  bool DropsVertices() const { return !deformable && vertices > 3 * triangles; }

  uint64_t vertices = 0;
  uint64_t triangles = 0;
  bool deformable = false;
};

// A hit names a triangle by its place in `indices`, which for a rigid mesh is also its place in
// `cluster_lanes`.
struct MeshArrays {
  std::vector<glm::uvec4> indices;  // Of each triangle's vertices.
  std::vector<DeviceVertex> vertices;
  std::vector<glm::vec2> second_uvs;
  std::vector<BvhRecord> bvh;

  // Only of a rigid mesh.
  std::vector<ClusterBounds> clusters;
  std::vector<ClusterLane> cluster_lanes;

  // Only of a deformable one. The triangles of vertex v are in `fans`, from fans[v] to fans[v + 1].
  std::vector<uint32_t> fans;
  // As in BvhRecords.
  std::vector<uint32_t> levels;
};

// Uses all cores, and blocks. INVALID_ARGUMENT as for BoxesOf, or if a UV is not finite, or a
// colour is not from 0 to 1. A normal that has no direction becomes that of one of its triangles.
// CANCELLED soon after `stop`.
absl::StatusOr<MeshArrays> BuildMeshArrays(const MeshInput& input, bool deformable,
                                           const std::stop_token& stop = {});

}  // namespace kiln::render
