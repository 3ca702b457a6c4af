// A model as its file has it, in terms that all formats share. Assemble makes a ModelFile of it.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <glm/mat3x3.hpp>
#include <glm/mat4x4.hpp>

#include "client/import/data/material_data.h"
#include "client/import/data/mesh_data.h"
#include "client/import/data/robot.h"

namespace kiln {

// By columns: where X, Y and Z go.
inline constexpr glm::dmat3 kYUpToZUp(1, 0, 0, 0, 0, 1, 0, -1, 0);

struct SourceMesh {
  // It need not be tidy. Vertices may be repeated, as for each corner, or unused. Triangles may
  // have no area. Normals may have any length, and one that is zero or not finite is worked out.
  MeshData data;
  // Whether, if it has no normals, they are worked out. Otherwise it is shaded flat.
  bool smooth = false;
};

struct SourceNode {
  std::string name;
  // Any affine matrix.
  glm::dmat4 to_parent{1};
  // Indices of nodes. A node is instanced once for each time that it is listed.
  std::vector<uint32_t> children;
  std::vector<uint32_t> meshes;
};

struct SourceModel {
  // The first is the root. What it does not lead to is left out.
  std::vector<SourceNode> nodes;
  std::vector<SourceMesh> meshes;
  std::vector<MaterialData> materials;
  // The turn from the file's axes to Kiln's, which is made in every node's frame.
  glm::dmat3 to_z_up{1};
  Robot robot;
};

// Moves `part` into `model`, and returns the index there of its root, which is no node's child
// yet. Its axes stay as they are: the caller turns them by its `to_z_up`, or does not.
uint32_t Append(SourceModel& model, SourceModel part);

}  // namespace kiln
