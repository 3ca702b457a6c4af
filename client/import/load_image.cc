#include "client/import/load_image.h"

#include <variant>

#include <glm/common.hpp>
#include <glm/gtc/color_space.hpp>

#include "client/import/material_upload.h"
#include "client/import/read_file.h"

namespace kiln {
namespace {

// No texture holds 16-bit fractions.
ImageOf<float> ToLinearFloats(const ImageOf<uint16_t>& image, bool srgb) {
  ImageOf<float> floats = {.name = image.name, .width = image.width, .height = image.height};
  floats.pixels.reserve(image.pixels.size());
  for (const auto [red, green, blue, alpha] : image.pixels) {
    glm::vec4 color = glm::vec4(red, green, blue, alpha) / float{UINT16_MAX};
    if (srgb) color = glm::convertSRGBToLinear(color);
    floats.pixels.push_back({color.r, color.g, color.b, color.a});
  }
  return floats;
}

}  // namespace

absl::StatusOr<Texture> LoadImage(const Session& session, const std::filesystem::path& path,
                                  const ImageOptions& options) {
  KILN_ASSIGN_OR_RETURN(const AnyImage image,
                        ReadImageFile(path, {.check_interrupt = options.check_interrupt}));
  return UploadImage(session, image, options);
}

absl::StatusOr<Texture> UploadImage(const Session& session, const AnyImage& image,
                                    const ImageOptions& options) {
  if (const auto* bytes = std::get_if<Image>(&image)) {
    const ChannelType type = options.srgb ? ChannelType::kSrgb8 : ChannelType::kUnorm8;
    return TextureOf(session, *bytes, type, options.levels);
  }
  if (const auto* deep = std::get_if<ImageOf<uint16_t>>(&image)) {
    return TextureOf(session, ToLinearFloats(*deep, options.srgb), ChannelType::kFloat32,
                     options.levels);
  }
  return TextureOf(session, std::get<ImageOf<float>>(image), ChannelType::kFloat32, options.levels);
}

}  // namespace kiln
