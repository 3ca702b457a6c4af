#pragma once

#include <assimp/mesh.h>
#include <glm/mat3x3.hpp>

#include "base/status.h"
#include "client/import/data/mesh_data.h"
#include "client/import/formats/assimp/file_format.h"
#include "client/import/formats/assimp/material_reader.h"

namespace kiln {

// The triangles of `source`, multiplied by `change`; perhaps none. Equal vertices become one.
// It leaves `color` and `material` to the caller.
absl::StatusOr<MeshData> ReadMesh(const aiMesh& source, FileFormat format, const Surface& surface,
                                  const glm::dmat3& change);

}  // namespace kiln
