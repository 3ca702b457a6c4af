#include <webp/decode.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {

absl::StatusOr<AnyImage> DecodeWebp(std::string_view bytes, LoadContext& context) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK) {
    return InvalidArgument("its header is damaged");
  }
  if (features.has_animation != 0) return InvalidArgument("it is an animation");
  KILN_ASSIGN_OR_RETURN(Image image, NewImage(features.width, features.height, context));
  if (WebPDecodeRGBAInto(data, bytes.size(), image.pixels[0].data(),
                         std::span(image.pixels).size_bytes(),
                         RowOf(image, 0).size_bytes()) == nullptr) {
    return InvalidArgument("it is damaged or cut short");
  }
  return image;
}

}  // namespace kiln::images
