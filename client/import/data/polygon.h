#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <glm/vec3.hpp>

namespace kiln {

// Twice the area of `polygon`, whose corners are indices of `vertices`, along its normal.
glm::dvec3 AreaVector(std::span<const std::array<float, 3>> vertices,
                      std::span<const uint32_t> polygon);

// Appends triangles that cover `polygon` and face as it does. It may be concave, and need not be
// flat. Its outline ends at the first of `hole_starts`, which are places in it, in order.
void Triangulate(std::span<const std::array<float, 3>> vertices, std::span<const uint32_t> polygon,
                 std::vector<std::array<uint32_t, 3>>& triangles,
                 std::span<const uint32_t> hole_starts = {});

}  // namespace kiln
