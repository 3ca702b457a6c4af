#pragma once

#include <array>

namespace kiln {

// Scales along the axes, then turns, then moves: all that an instance can do to its mesh.
struct Transform {
  std::array<float, 3> position = {0, 0, 0};
  std::array<float, 4> quat_wxyz = {1, 0, 0, 0};
  // Negative along one axis for a mirror image.
  std::array<float, 3> scale = {1, 1, 1};
};

}  // namespace kiln
