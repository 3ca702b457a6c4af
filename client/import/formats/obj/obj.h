#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Each object is a node, and so is each group, under its object.
absl::StatusOr<SourceModel> ReadObj(const SourceFile& file, LoadContext& context);

}  // namespace kiln
