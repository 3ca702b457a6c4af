#pragma once

#include <string_view>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln {

// Decodes a PNG or JPEG file, whichever its first bytes say. The values are those that it stores:
// as glTF requires, its gamma, colour profile and orientation are ignored.
absl::StatusOr<Image> DecodeImage(std::string_view bytes, LoadContext& context);

}  // namespace kiln
