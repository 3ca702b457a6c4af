#include "client/import/formats/images/decode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <glm/common.hpp>
#include <glm/ext/vector_uint4_sized.hpp>
#include <glm/gtc/color_space.hpp>

#include "client/import/formats/images/decoders.h"
#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

using std::literals::operator""sv;

struct ImageFormat {
  std::string_view name;
  std::string_view signature;
  images::Decoder* decode;
};

constexpr auto kImageFormats = std::to_array<ImageFormat>({
    {"PNG", "\x89PNG", images::DecodePng},
    {"JPEG", "\xFF\xD8", images::DecodeJpeg},
    {"TIFF", "II", images::DecodeTiff},
    {"TIFF", "MM\0"sv, images::DecodeTiff},
    {"BMP", "BM", images::DecodeBmp},
    {"GIF", "GIF8", images::DecodeGif},
    {"WebP", "RIFF", images::DecodeWebp},
    {"KTX2", "\xABKTX 20\xBB", images::DecodeKtx2},
    {"DDS", "DDS ", images::DecodeDds},
    {"Radiance HDR", "#?", images::DecodeRadiance},
    {"OpenEXR", "v/1\x01", images::DecodeExr},
});
constexpr ImageFormat kTga = {"TGA", "", images::DecodeTga};

Rgba Rounded(const PixelOf<uint16_t>& pixel, Transfer /*transfer*/) {
  Rgba bytes;
  std::ranges::transform(pixel, bytes.begin(), [](uint16_t value) { return (value + 128) / 257; });
  return bytes;
}

Rgba Rounded(const PixelOf<float>& pixel, Transfer transfer) {
  glm::vec4 color;
  for (int channel = 0; channel < 4; ++channel) {
    color[channel] = pixel[channel] > 0 ? std::min(pixel[channel], 1.0F) : 0;  // NaN too.
  }
  if (transfer == Transfer::kSrgb) color = glm::convertLinearToSRGB(color, 2.4F);
  const glm::u8vec4 bytes(glm::round(color * 255.0F));
  return {bytes.r, bytes.g, bytes.b, bytes.a};
}

}  // namespace

absl::StatusOr<AnyImage> DecodeImage(std::string_view bytes, LoadContext& context) {
  const auto* format = std::ranges::find_if(
      kImageFormats, [&](const ImageFormat& known) { return bytes.starts_with(known.signature); });
  if (format == kImageFormats.end()) {
    KILN_RETURN_IF_ERROR(CheckHasContents(bytes));
    if (!images::LooksLikeTga(bytes)) {
      return InvalidArgument(
          "it is none of PNG, JPEG, TGA, TIFF, BMP, GIF, WebP, KTX2, DDS, HDR and EXR");
    }
    format = &kTga;
  }
  absl::StatusOr<AnyImage> image = format->decode(bytes, context);
  if (!image.ok()) return InContext(Format("as {}", format->name), image.status());
  return image;
}

Image ToEightBits(AnyImage image, Transfer transfer) {
  return std::visit(
      [&]<typename Channel>(ImageOf<Channel>& source) -> Image {
        if constexpr (std::same_as<Channel, uint8_t>) {
          return std::move(source);
        } else {
          const auto rounded = [&](const auto& pixel) { return Rounded(pixel, transfer); };
          return {std::move(source.name),
                  source.width,
                  source.height,
                  {std::from_range, source.pixels | std::views::transform(rounded)}};
        }
      },
      image);
}

}  // namespace kiln
