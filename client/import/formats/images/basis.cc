// Block-compressed textures, through Basis Universal's transcoder.

#include <vector>

#include <Imath/half.h>
#include <basisu_transcoder.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

using Target = basist::transcoder_texture_format;

absl::Status Start(auto& transcoder, std::string_view bytes) {
  basist::basisu_transcoder_init();
  if (!std::in_range<uint32_t>(bytes.size()) || !transcoder.init(bytes.data(), bytes.size())) {
    return InvalidArgument("it is damaged, or its format of pixels is not supported");
  }
  if (transcoder.get_faces() > 1 || transcoder.get_layers() > 1) {
    return InvalidArgument("it is a cube or an array, and not one picture");
  }
  return absl::OkStatus();
}

template <typename Pixel>
absl::Status Transcode(auto& transcoder, Target target, std::vector<Pixel>& pixels) {
  if (transcoder.start_transcoding() &&
      transcoder.transcode_image_level(0, 0, 0, pixels.data(), pixels.size(), target)) {
    return absl::OkStatus();
  }
  return InvalidArgument("it is damaged or cut short");
}

absl::StatusOr<AnyImage> TranscodeToBytes(auto& transcoder, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(Image image,
                        NewImage(transcoder.get_width(), transcoder.get_height(), context));
  KILN_RETURN_IF_ERROR(Transcode(transcoder, Target::cTFRGBA32, image.pixels));
  return image;
}

}  // namespace

absl::StatusOr<AnyImage> DecodeBasis(std::string_view bytes, LoadContext& context) {
  basist::ktx2_transcoder transcoder;
  KILN_RETURN_IF_ERROR(Start(transcoder, bytes));
  if (!transcoder.is_hdr()) return TranscodeToBytes(transcoder, context);
  KILN_ASSIGN_OR_RETURN(ImageOf<float> image,
                        NewImage<float>(transcoder.get_width(), transcoder.get_height(), context));
  std::vector<PixelOf<half>> halves(image.pixels.size());
  KILN_RETURN_IF_ERROR(Transcode(transcoder, Target::cTFRGBA_HALF, halves));
  std::ranges::transform(halves, image.pixels.begin(), [](const PixelOf<half>& pixel) {
    return PixelOf<float>{pixel[0], pixel[1], pixel[2], pixel[3]};
  });
  return image;
}

absl::StatusOr<AnyImage> DecodeDds(std::string_view bytes, LoadContext& context) {
  basist::dds_transcoder transcoder;
  KILN_RETURN_IF_ERROR(Start(transcoder, bytes));
  return TranscodeToBytes(transcoder, context);
}

}  // namespace kiln::images
