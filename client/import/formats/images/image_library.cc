#include "client/import/formats/images/image_library.h"

#include <algorithm>
#include <system_error>

#include "base/text.h"
#include "client/import/formats/images/decode.h"
#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

// The pixel of `image` that covers the middle of this one of `grid`.
const Rgba& PixelUnder(const Image& image, const Image& grid, uint64_t x, uint64_t y) {
  const uint64_t column = ((2 * x) + 1) * image.width / grid.width / 2;
  const uint64_t row = ((2 * y) + 1) * image.height / grid.height / 2;
  return image.pixels[(row * image.width) + column];
}

Image Masked(const Image& color, const Image& mask) {
  const bool opaque = std::ranges::all_of(mask.pixels, [](Rgba pixel) { return pixel[3] == 255; });
  const Image& finer = color.pixels.size() >= mask.pixels.size() ? color : mask;
  Image result = finer;
  for (uint64_t y = 0; y < finer.height; ++y) {
    for (uint64_t x = 0; x < finer.width; ++x) {
      Rgba& pixel = result.pixels[(y * finer.width) + x];
      pixel = PixelUnder(color, finer, x, y);
      pixel[3] = PixelUnder(mask, finer, x, y)[opaque ? 1 : 3];
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Find(const std::filesystem::path& folder,
                                                        std::string_view name) {
  const std::optional<std::filesystem::path> path = FindNamedFile(folder, name);
  if (!path) {
    context_.Warn(Format("the texture {} is left out: there is no such file", Quoted(name)));
    return nullptr;
  }
  std::error_code ignored;
  const auto [entry, is_new] = decoded_.try_emplace(std::filesystem::canonical(*path, ignored));
  if (is_new) {
    const absl::StatusOr<std::string> bytes = ReadWholeFile(*path, context_);
    if (!bytes.ok()) return InContext(ObjectName("texture", name), bytes.status());
    KILN_ASSIGN_OR_RETURN(entry->second, Decode(name, *bytes));
  }
  return entry->second;
}

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Decode(std::string_view name,
                                                          std::string_view bytes) {
  absl::StatusOr<Image> image = DecodeImage(bytes, context_);
  if (!image.ok()) {
    KILN_RETURN_IF_ERROR(context_.Lose(
        Format("the texture {} cannot be read: {}", Quoted(name), image.status().message())));
    return nullptr;
  }
  image->name = name;
  return std::make_shared<const Image>(*std::move(image));
}

ImageLibrary::Shared ImageLibrary::WithAlpha(const Shared& color, const Shared& mask) {
  if (color == mask) return color;
  Shared& result = masked_[{color, mask}];
  if (result == nullptr) {
    const Image white = {
        .name = mask->name, .width = 1, .height = 1, .pixels = {{255, 255, 255, 255}}};
    result = std::make_shared<const Image>(Masked(color != nullptr ? *color : white, *mask));
  }
  return result;
}

}  // namespace kiln
