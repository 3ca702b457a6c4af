// Model files as plain arrays. Nothing here needs a daemon.

#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/import/transform.h"

namespace kiln {

// Triangles of one material. Every vertex is finite, and belongs to a triangle.
struct MeshData {
  std::vector<std::array<float, 3>> vertices;
  std::vector<std::array<uint32_t, 3>> triangles;
  // The material's base colour as linear RGB, if the file gives one.
  std::optional<std::array<float, 3>> color;
};

struct ModelNode {
  // As in the file, so it may be empty or repeated, and may hold any bytes.
  std::string name;
  // An earlier node; absent for the root.
  std::optional<uint32_t> parent;
  // From the node's frame to the model's, not to its parent's.
  Transform transform;
  // Indices of meshes, which other nodes may share. A node that has some is called a part.
  std::vector<uint32_t> meshes;
};

// The smallest box along the model's axes that holds all of its triangles.
struct Bounds {
  std::array<float, 3> min;
  std::array<float, 3> max;
};

struct ModelFile {
  std::vector<ModelNode> nodes;
  std::vector<MeshData> meshes;
  Bounds bounds;
  // What was wrong with the file, but did not stop it from being read.
  std::vector<std::string> warnings;
};

// Reads a glTF 2, GLB, OBJ or STL file, as its extension says in either case.
//
// glTF's Y up becomes Z up, in every node's frame as well as the model's: x, y, z becomes x, -z, y.
// OBJ and STL are taken as they are. Polygons become triangles; points and lines are dropped. A
// node that shears or flattens its meshes gets copies of them with that baked in.
//
// NOT_FOUND if there is no such file. INVALID_ARGUMENT if it is of another format, is damaged, or
// holds no triangle.
absl::StatusOr<ModelFile> ReadModelFile(const std::filesystem::path& path);

}  // namespace kiln
