#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "client/import/formats/gltf/accessor.h"

namespace kiln::gltf {

// What a primitive's KHR_draco_mesh_compression holds.
struct DracoMesh {
  struct Attribute {
    Accessor accessor;
    // What that points into.
    std::vector<char> bytes;
  };

  std::vector<std::array<uint32_t, 3>> triangles;
  uint64_t vertices = 0;
  // By the ids that the extension's `attributes` give.
  std::map<uint64_t, Attribute> attributes;
};

absl::StatusOr<DracoMesh> DecodeDraco(std::string_view bytes);

}  // namespace kiln::gltf
