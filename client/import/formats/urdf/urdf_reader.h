#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Reads a URDF's visuals, and its links and joints; docs/robots.md says how. It expands xacro first
// if the file needs that. Each link is a node, below which its visuals are nodes without names.
absl::StatusOr<SourceModel> ReadUrdf(const SourceFile& file, LoadContext& context);

}  // namespace kiln
