#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <glm/mat3x2.hpp>

#include "client/import/data/material_data.h"
#include "client/import/formats/assimp/assimp_reader.h"
#include "client/import/formats/images/image_library.h"

namespace kiln {

// Where a map finds its coordinates.
struct UvSource {
  // Which of a mesh's sets.
  uint32_t set = 0;
  // Of u, v and 1, with 0, 0 at an image's top left corner both before and after.
  glm::dmat3x2 transform{1};

  bool operator==(const UvSource&) const = default;
};

// What one of Assimp's materials comes to.
struct Surface {
  std::optional<std::array<float, 3>> color;
  // Absent if it is simply matt.
  std::optional<MaterialData> material;
  // The same for all of its maps.
  UvSource uvs;
};

// The surface of `mesh`, which depends only on its material and on how many sets of UVs it has.
// What cannot be drawn is left out, with a warning.
absl::StatusOr<Surface> ReadSurface(const AssimpScene& source, const aiMesh& mesh,
                                    ImageLibrary& images, LoadContext& context);

}  // namespace kiln
