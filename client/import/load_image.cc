#include "client/import/load_image.h"

#include <algorithm>
#include <span>
#include <variant>

#include <glm/common.hpp>
#include <glm/gtc/color_space.hpp>

#include "client/import/material_upload.h"
#include "client/import/read_file.h"

namespace kiln {
namespace {

// No texture holds 16-bit fractions.
ImageOf<float> ToLinearFloats(const ImageOf<uint16_t>& image, bool srgb) {
  ImageOf<float> floats = {.width = image.width, .height = image.height};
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
  KILN_ASSIGN_OR_RETURN(AnyImage any,
                        ReadImageFile(path, {.check_interrupt = options.check_interrupt}));
  if (const auto* deep = std::get_if<ImageOf<uint16_t>>(&any)) {
    any = ToLinearFloats(*deep, options.srgb);
  }
  const ChannelType byte_type = options.srgb ? ChannelType::kSrgb8 : ChannelType::kUnorm8;
  const ChannelType type = std::holds_alternative<Image>(any) ? byte_type : ChannelType::kFloat32;
  return std::visit(
      [&](const auto& image) {
        return session.CreateTextureFrom(std::as_bytes(std::span(image.pixels)),
                                         {.width = image.width,
                                          .height = image.height,
                                          .levels = options.levels,
                                          .channel_type = type,
                                          .label = LabelOf(path.filename().native())});
      },
      any);
}

}  // namespace kiln
