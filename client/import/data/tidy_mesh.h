#pragma once

#include <glm/mat3x3.hpp>

#include "base/status.h"
#include "client/import/data/source_model.h"

namespace kiln {

// The triangles of `source` that have an area once multiplied by `change`; perhaps none. Equal
// vertices become one, and the result is as ModelFile::meshes promises.
absl::StatusOr<MeshData> TidyMesh(SourceMesh source, const glm::dmat3& change);

}  // namespace kiln
