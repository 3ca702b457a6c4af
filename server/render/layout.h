// What the renderer's kernels read, laid out as kernels/render/*.slang declares it.

#pragma once

#include <array>
#include <cstdint>

#include <glm/vec3.hpp>

#include "backends/driver.h"

namespace kiln::render {

struct Pose {
  glm::vec3 position = {0, 0, 0};
  std::array<float, 4> quat_wxyz = {1, 0, 0, 0};
};
static_assert(sizeof(Pose) == 28);

// Stands for the world itself, where a body is asked for.
inline constexpr int32_t kNoBody = -1;

// NOLINTNEXTLINE(performance-enum-size): the kernel reads 32 bits.
enum class Shape : uint32_t { kNone, kPlane, kBox, kMesh };

// A StructuredBuffer.
struct DeviceSpan {
  backends::DeviceAddress address = 0;
  uint64_t count = 0;
};

// A slot of the instance table.
struct DeviceInstance {
  DeviceSpan nodes;
  DeviceSpan triangles;
  glm::vec3 centre = {};
  Shape shape = Shape::kNone;
  glm::vec3 half_extents = {};
  int32_t body = kNoBody;
  glm::vec3 scale = {};
  int32_t label = 0;
  Pose on_body;
  glm::vec3 color = {};
  uint64_t unused = 0;
};
static_assert(sizeof(DeviceInstance) == 128);

// Of what only kernels read and write.
inline constexpr uint64_t kTransformBytes = 48;
inline constexpr uint64_t kFootprintBytes = 16;

}  // namespace kiln::render
