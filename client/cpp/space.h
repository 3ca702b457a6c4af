// Space is in metres, right-handed, with Z up. Colours are linear RGB.

#pragma once

#include <array>

namespace kiln {

using Vec2 = std::array<float, 2>;
using Vec3 = std::array<float, 3>;
using Vec4 = std::array<float, 4>;
using QuatWxyz = std::array<float, 4>;

// As buffers hold it. A kernel gets the same from `import kiln.pose;`.
struct Pose {
  using value_type = float;  // See ScalarOf.

  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
};

}  // namespace kiln
