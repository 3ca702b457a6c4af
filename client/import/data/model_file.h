// A model as plain arrays, ready to be uploaded.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/import/data/material_data.h"
#include "client/import/data/mesh_data.h"
#include "client/import/data/robot.h"
#include "client/import/data/transform.h"

namespace kiln {

struct ModelNode {
  // As in the file, so it may be empty or repeated, and may hold any bytes.
  std::string name;
  // An earlier node; absent for the root.
  std::optional<uint32_t> parent;
  // From the node's frame to the model's, not to its parent's.
  Transform transform;
  // Indices of meshes, which other nodes may share.
  std::vector<uint32_t> meshes;
};

// The smallest box along the model's axes that holds all of its surfaces.
struct Bounds {
  std::array<float, 3> min;
  std::array<float, 3> max;
};

struct ModelFile {
  std::vector<ModelNode> nodes;
  // Every value is finite, every normal has length 1, every vertex belongs to a triangle, and every
  // triangle has an area. A mesh has the sets of UVs that its material's maps name.
  std::vector<MeshData> meshes;
  std::vector<MaterialData> materials;
  Bounds bounds;
  // It has no links, but for a URDF. The nodes stand where they do with its joints at 0.
  Robot robot;
  // What was wrong with the file, but did not stop it from being read.
  std::vector<std::string> warnings;
};

}  // namespace kiln
