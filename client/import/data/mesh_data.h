#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "client/cpp/instance.h"

namespace kiln {

using ExactShape = std::variant<Box, Sphere, Capsule, Cylinder, Cone>;

// Triangles of one material, or an exact shape.
struct MeshData {
  std::vector<std::array<float, 3>> vertices;
  // Seen from the front, the corners run anticlockwise.
  std::vector<std::array<uint32_t, 3>> triangles;

  // Each of these has an element for each vertex, or is empty.
  // Without them it is shaded flat.
  std::vector<std::array<float, 3>> normals;
  // 0, 0 is an image's top left corner.
  std::vector<std::array<float, 2>> uvs;
  std::vector<std::array<float, 2>> second_uvs;
  // Linear RGB.
  std::vector<std::array<float, 3>> colors;

  // In place of all of the above. It has UVs of its own.
  std::optional<ExactShape> shape;

  // The base colour as linear RGB, if the file gives one.
  std::optional<std::array<float, 3>> color;
  // An index of the model's materials; absent if the surface is simply matt.
  std::optional<uint32_t> material;
};

}  // namespace kiln
