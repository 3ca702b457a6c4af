#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include <assimp/scene.h>
#include <glm/mat3x3.hpp>

#include "base/status.h"
#include "client/import/formats/assimp/file_format.h"
#include "client/import/reader/reader.h"

namespace kiln {

struct AssimpScene {
  // Its polygons are triangulated, and their indices are in range. Its UVs have V up the image.
  std::unique_ptr<const aiScene> scene;
  FileFormat format;
  // Where the files that it names are looked for.
  std::filesystem::path folder;
  // The turn from the file's axes, which `scene` keeps, to Kiln's.
  glm::dmat3 to_z_up{1};
  // False where Assimp has made all of the materials up.
  bool has_materials = false;
};

// Runs the one parser that the file's extension names. Messages do not name the file.
absl::StatusOr<AssimpScene> ReadWithAssimp(const SourceFile& file, LoadContext& context);

}  // namespace kiln
