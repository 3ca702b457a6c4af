#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln {

// Decodes an image file, whose first bytes say its format. The values are those that it stores: as
// glTF requires, its gamma, colour profile and Exif orientation are ignored. Of several pages,
// frames or mip levels, it gives the first.
absl::StatusOr<AnyImage> DecodeImage(std::string_view bytes, LoadContext& context);

// Integers are only scaled. Floats are clamped, and encoded by `transfer`.
Image ToEightBits(AnyImage image, Transfer transfer);

}  // namespace kiln
