#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <assimp/scene.h>

#include "base/status.h"

namespace kiln {

struct AssimpScene {
  // With its polygons triangulated.
  std::unique_ptr<const aiScene> scene;
  bool y_up = false;
  // False where Assimp has made all of the materials up.
  bool has_materials = false;
  std::vector<std::string> warnings;
};

// Runs the one parser that the file's extension names. Messages do not name the file.
absl::StatusOr<AssimpScene> ReadWithAssimp(const std::filesystem::path& path);

}  // namespace kiln
