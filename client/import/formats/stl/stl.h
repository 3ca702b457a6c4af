#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Text or binary. Each solid of a text file is a node. Normals are ignored: they are those of the
// faces, where they are right at all.
absl::StatusOr<SourceModel> ReadStl(const SourceFile& file, LoadContext& context);

}  // namespace kiln
