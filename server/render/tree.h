// The tree over a mesh's triangles.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <glm/vec3.hpp>

#include "base/status.h"

namespace kiln::render {

inline constexpr uint32_t kMaxTriangles = 1U << 26;
// The kernel's stack has room for this many.
inline constexpr int kMaxTreeDepth = 48;
inline constexpr uint32_t kMaxLeafTriangles = 4;
inline constexpr uint32_t kLeafBit = 1U << 31;

// Products of three coordinates must stay finite.
inline constexpr float kMaxCoordinate = 1e12F;

// A box.
struct Bounds {
  glm::vec3 centre = {};
  glm::vec3 half_extents = {};
};

// The box from `lower` to `upper`, and some times the kernels' rounding more.
Bounds PaddedBounds(glm::vec3 lower, glm::vec3 upper);

struct TreeChild {
  glm::vec3 centre = {};
  // A node's index; or kLeafBit, then a leaf's first triangle, then two bits for how many more.
  uint32_t reference = 0;
  glm::vec3 half_extents = {};
  uint32_t triangles = 0;  // How many are below it.
};

using TreeNode = std::array<TreeChild, 2>;

// Its boxes are a little larger than their triangles, so that rounding never hides a hit.
struct Tree {
  Bounds bounds;
  std::vector<TreeNode> nodes;  // The root is the first.
  // The triangles' indices, in the order of the leaves.
  std::vector<uint32_t> order;
};

// Splits by the surface area heuristic, on all cores. Blocks. INVALID_ARGUMENT if there is no
// triangle, an index is out of range, or a vertex in use is not finite.
absl::StatusOr<Tree> BuildTree(std::span<const glm::vec3> vertices,
                               std::span<const glm::uvec3> triangles);

}  // namespace kiln::render
