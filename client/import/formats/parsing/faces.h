// Meshes from formats that give each corner of a face its own attributes.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/mesh_data.h"

namespace kiln {

struct FaceCorner {
  glm::vec3 position{};
  std::optional<glm::vec3> normal;
  // V points up the image, as in all of these formats.
  std::array<std::optional<glm::vec2>, 2> uvs;
  // In sRGB, from 0 to 1.
  std::optional<glm::vec3> color;
};

struct FaceOptions {
  // As in Triangulate.
  std::span<const uint32_t> hole_starts;
  // Whether corners that have no normal take the face's, and are not smoothed.
  bool flat = false;
};

// Adds a polygon's triangles to `mesh`, with vertices of their own. A corner that lacks what others
// have is white, has UVs of zero, or has its normal worked out. Fails past the limits of a load.
absl::Status AddFace(MeshData& mesh, std::span<const FaceCorner> corners, LoadContext& context,
                     const FaceOptions& options = {});

// The same for each triangle of a strip.
absl::Status AddStrip(MeshData& mesh, std::span<const FaceCorner> corners, LoadContext& context);

// What stands for full brightness among colours whose greatest channel is this: 1, 255 or 65,535.
float FullBrightness(double greatest);

}  // namespace kiln
