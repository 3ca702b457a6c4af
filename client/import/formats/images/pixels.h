// What the decoders share.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln::images {

// That of a texture.
inline constexpr uint32_t kMaxSide = 16384;
// Integers fit at any size, and floats as a panorama of 16,384 x 8,192.
inline constexpr uint64_t kMaxImageBytes = uint64_t{2} << 30;

template <typename Channel>
inline constexpr Channel kOpaque =
    std::numeric_limits<Channel>::is_integer ? std::numeric_limits<Channel>::max() : 1;

// A few bytes of a file can claim any size, so this checks it first.
template <typename Channel = uint8_t>
absl::StatusOr<ImageOf<Channel>> NewImage(int64_t width, int64_t height, LoadContext& context) {
  if (width <= 0 || height <= 0) return InvalidArgument("it is {}x{}, and empty", width, height);
  constexpr int64_t kMaxPixels = kMaxImageBytes / sizeof(PixelOf<Channel>);
  if (std::max(width, height) > kMaxSide || width * height > kMaxPixels) {
    return InvalidArgument("it is {}x{}, but the limits are {} pixels a side and {} in all", width,
                           height, kMaxSide, kMaxPixels);
  }
  KILN_RETURN_IF_ERROR(context.Reserve(kPixels, width * height * sizeof(Channel)));
  return ImageOf<Channel>{.width = static_cast<uint32_t>(width),
                          .height = static_cast<uint32_t>(height),
                          .pixels = std::vector<PixelOf<Channel>>(width * height)};
}

template <typename Channel>
std::span<PixelOf<Channel>> RowOf(ImageOf<Channel>& image, size_t row) {
  return std::span(image.pixels).subspan(row * image.width, image.width);
}

template <typename Channel>
void FlipRows(ImageOf<Channel>& image) {
  for (size_t row = 0; row < image.height / 2; ++row) {
    std::ranges::swap_ranges(RowOf(image, row), RowOf(image, image.height - 1 - row));
  }
}

template <typename Channel>
void FlipColumns(ImageOf<Channel>& image) {
  for (size_t row = 0; row < image.height; ++row) std::ranges::reverse(RowOf(image, row));
}

// Writers leave a fourth byte at zero throughout when they have no use for it.
inline bool HasZeroAlpha(const Image& image) {
  return std::ranges::all_of(image.pixels, [](const Rgba& pixel) { return pixel[3] == 0; });
}

inline void MakeOpaque(Image& image) {
  for (Rgba& pixel : image.pixels) pixel[3] = kOpaque<uint8_t>;
}

// The bits of `packed` that are under `mask`, scaled to a byte.
inline uint8_t ByteUnder(uint32_t packed, uint32_t mask) {
  return mask == 0 ? 0 : ((uint64_t{packed & mask} * UINT8_MAX) + (mask / 2)) / mask;
}

}  // namespace kiln::images
