#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Text or binary. It has one node, with a mesh for each texture and opacity.
absl::StatusOr<SourceModel> ReadPly(const SourceFile& file, LoadContext& context);

}  // namespace kiln
