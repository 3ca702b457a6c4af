#pragma once

#include <glm/mat4x4.hpp>

#include "base/status.h"
#include "client/import/formats/collada/document.h"

namespace kiln::collada {

// From a <node>'s frame to its parent's.
absl::StatusOr<glm::dmat4> LocalMatrixOf(Element node);

}  // namespace kiln::collada
