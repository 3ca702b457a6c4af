#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Versions 1.4 and 1.5. The root stands for the visual scene, and scales its unit to metres.
absl::StatusOr<SourceModel> ReadCollada(const SourceFile& file, LoadContext& context);

}  // namespace kiln
