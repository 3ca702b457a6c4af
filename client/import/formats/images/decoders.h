// One for each format, in the file of its name. Their messages do not name the format.

#pragma once

#include <string_view>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln::images {

using Decoder = absl::StatusOr<AnyImage>(std::string_view bytes, LoadContext& context);

Decoder DecodeBmp, DecodeDds, DecodeExr, DecodeGif, DecodeJpeg, DecodeKtx2, DecodePng,
    DecodeRadiance, DecodeTga, DecodeTiff, DecodeWebp;

// Of the KTX2 files, those that are compressed in blocks. It is beside DecodeDds, in basis.cc.
Decoder DecodeBasis;

// TGA has no signature, so this says whether the header makes sense.
bool LooksLikeTga(std::string_view bytes);

}  // namespace kiln::images
