#pragma once

#include "base/status.h"
#include "client/import/data/model_file.h"

namespace kiln {

// Exact, yet a mesh that is placed very often is not gone through each time. INVALID_ARGUMENT if
// they are not finite.
absl::StatusOr<Bounds> FindBounds(const ModelFile& model);

}  // namespace kiln
