// What any number of scenes, instances and worlds share.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "backends/launch_abi.h"
#include "server/render/layout.h"
#include "server/runtime/memory/buffer.h"

namespace kiln::render {

// MeshArrays on the device.
struct Mesh {
  std::string name;  // Such as "mesh 'cloth'".
  runtime::BufferSpan indices;
  runtime::BufferSpan vertices;
  runtime::BufferSpan bvh;
  runtime::BufferSpan clusters;
  runtime::BufferSpan cluster_lanes;
  runtime::BufferSpan fans;
  runtime::BufferSpan levels;
  runtime::BufferSpan second_uvs;
  bool has_normals = false;
  bool has_uvs = false;
  bool has_colors = false;
  // If it deforms: the client's [worlds, vertices, 3].
  runtime::SharedBuffer positions;
  uint32_t worlds = 0;
};

struct TextureMap {
  backends::TextureDescriptor descriptor;
  // Keeps that valid. Null if there is no map.
  std::shared_ptr<const void> texture;
};

// Its values have been checked.
struct Material {
  // At this index of a scene, where it names its own maps.
  DeviceMaterial At(uint32_t index) const {
    DeviceMaterial placed = values;
    placed.parameters.maps = static_cast<float>(index);
    return placed;
  }

  DeviceMaterial values;
  std::array<TextureMap, kMapCount> maps;
};

}  // namespace kiln::render
