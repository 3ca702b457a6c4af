// A mesh's BVH as kernels read it: the records that kernels/render/layout.slang describes.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <glm/vec3.hpp>
#include <glm/vec4.hpp>

#include "server/render/geometry/bvh.h"
#include "server/render/layout.h"

namespace kiln::render {

using BvhRecord = std::array<glm::uvec4, kRecordWords>;

struct BvhRecords {
  std::vector<BvhRecord> records;
  // The records of the nodes, level by level. Those of level L are from levels[L] to levels[L + 1].
  std::vector<uint32_t> levels;
};

// Joins the binary tree's nodes into wide ones. A hit will give a triangle's entry in `names`.
BvhRecords PackBvh(const Bvh& bvh, std::span<const glm::vec3> vertices,
                   std::span<const glm::uvec3> triangles, std::span<const uint32_t> names);

}  // namespace kiln::render
