// A binary bounding volume hierarchy (BVH) over a mesh's triangles.

#pragma once

#include <array>
#include <cstdint>
#include <stop_token>
#include <vector>

#include <glm/vec3.hpp>

#include "server/render/geometry/triangle_boxes.h"
#include "server/render/layout.h"

namespace kiln::render {

inline constexpr uint32_t kMaxLeafTriangles = 4;

// A subtree. Its box is a little larger than its triangles, so that rounding never hides a hit.
struct BvhChild {
  bool is_leaf() const { return height == 0; }

  Box box;
  // Its index in `nodes`; or for a leaf, that of its first triangle in `order`.
  uint32_t first = 0;
  uint32_t triangles = 0;
  // The most nodes on a way down from it. It is no more than kBvhStackSize.
  int height = 0;
};

struct Bvh {
  BvhChild root;
  std::vector<std::array<BvhChild, 2>> nodes;
  // The triangle of each box, in the order of the leaves.
  std::vector<uint32_t> order;
};

// Splits by the surface area heuristic, on all cores. Blocks. There is at least one box. After
// `stop` it soon returns a BVH that is of no use.
Bvh BuildBvh(std::vector<TriangleBox> boxes, const std::stop_token& stop = {});

}  // namespace kiln::render
