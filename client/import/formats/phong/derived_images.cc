#include "client/import/formats/phong/derived_images.h"

#include <algorithm>
#include <vector>

#include <glm/common.hpp>
#include <glm/ext/vector_uint3_sized.hpp>
#include <glm/geometric.hpp>
#include <glm/vec3.hpp>

namespace kiln {
namespace {

// No format says how far above black a bump map's white lies. This is in its own pixels.
constexpr float kBumpHeight = 4;

uint8_t ChannelOf(const Rgba& pixel, ImageChannel channel) {
  if (channel != ImageChannel::kBrightness) return pixel[std::to_underlying(channel)];
  return ((54 * pixel[0]) + (183 * pixel[1]) + (19 * pixel[2])) >> 8;  // BT.709's weights.
}

// The pixel of `image` that covers the middle of this one of `grid`.
const Rgba& PixelUnder(const Image& image, const Image& grid, uint64_t x, uint64_t y) {
  const uint64_t column = ((2 * x) + 1) * image.width / grid.width / 2;
  const uint64_t row = ((2 * y) + 1) * image.height / grid.height / 2;
  return image.pixels[(row * image.width) + column];
}

// Whether it is a unit vector that points outwards, and not a grey that happens to be one.
bool IsNormal(const Rgba& pixel) {
  const glm::vec3 vector = (glm::vec3(pixel[0], pixel[1], pixel[2]) / 127.5F) - 1.0F;
  const auto [least, greatest] = std::minmax({pixel[0], pixel[1], pixel[2]});
  // Some tools leave Z at 1, whatever the slope.
  const bool is_unit = std::abs(glm::length(vector) - 1) < 0.15F || vector.z > 0.95F;
  return is_unit && vector.z > 0.3F && greatest - least > 24;
}

Image NormalsOfHeights(const Image& heights, ImageChannel channel) {
  const auto height = [&](uint32_t x, uint32_t y) {
    return ChannelOf(heights.pixels[(size_t{y} * heights.width) + x], channel) * kBumpHeight / 255;
  };
  const auto around = [](uint32_t at, uint32_t size) {
    return std::pair(std::max(at, 1U) - 1, std::min(at + 1, size - 1));
  };
  Image normals = heights;
  for (uint32_t y = 0; y < heights.height; ++y) {
    const auto [above, below] = around(y, heights.height);
    for (uint32_t x = 0; x < heights.width; ++x) {
      const auto [left, right] = around(x, heights.width);
      const glm::vec3 normal((height(left, y) - height(right, y)) / std::max(right - left, 1U),
                             (height(x, below) - height(x, above)) / std::max(below - above, 1U),
                             1);
      const glm::u8vec3 stored(glm::round((glm::normalize(normal) + 1.0F) * 127.5F));
      normals.pixels[(size_t{y} * heights.width) + x] = {stored.x, stored.y, stored.z, 255};
    }
  }
  return normals;
}

}  // namespace

const DerivedImages::Summary& DerivedImages::SummaryOf(const Shared& image) {
  const auto [entry, is_new] = summaries_.try_emplace(image);
  Summary& summary = entry->second;
  if (!is_new) return summary;
  uint64_t brightness = 0;
  // The unused parts of an atlas are black, and have no say.
  int64_t votes_for_normals = 0;
  for (const Rgba& pixel : image->pixels) {
    const uint8_t value = ChannelOf(pixel, ImageChannel::kBrightness);
    brightness += value;
    if (value > 0) votes_for_normals += IsNormal(pixel) ? 1 : -1;
    summary.has_alpha |= pixel[3] != 255;
  }
  summary.holds_normals = votes_for_normals > 0;
  summary.mean_brightness = brightness / (255.0 * image->pixels.size());
  return summary;
}

absl::StatusOr<DerivedImages::Shared> DerivedImages::Merged(const Shared& base, ImageChannel into,
                                                            const Shared& source, ImageChannel from,
                                                            bool inverted) {
  if (base == source && into == from && !inverted) return base;
  Shared& known = merged_[{base, into, source, from, inverted}];
  if (known != nullptr) return known;
  const bool base_is_finer = base != nullptr && base->pixels.size() >= source->pixels.size();
  const Image& grid = base_is_finer ? *base : *source;
  KILN_RETURN_IF_ERROR(context_.Reserve(kPixels, grid.pixels.size()));
  Image merged = grid;
  for (uint64_t y = 0; y < grid.height; ++y) {
    for (uint64_t x = 0; x < grid.width; ++x) {
      Rgba& pixel = merged.pixels[(y * grid.width) + x];
      pixel = base != nullptr ? PixelUnder(*base, grid, x, y) : Rgba{255, 255, 255, 255};
      const uint8_t value = ChannelOf(PixelUnder(*source, grid, x, y), from);
      pixel[std::to_underlying(into)] = inverted ? 255 - value : value;
    }
  }
  return known = std::make_shared<const Image>(std::move(merged));
}

absl::StatusOr<DerivedImages::Shared> DerivedImages::Normals(const Shared& bump,
                                                             ImageChannel channel) {
  if (SummaryOf(bump).holds_normals) return bump;
  Shared& known = normals_[{bump, channel}];
  if (known != nullptr) return known;
  KILN_RETURN_IF_ERROR(context_.Reserve(kPixels, bump->pixels.size()));
  return known = std::make_shared<const Image>(NormalsOfHeights(*bump, channel));
}

}  // namespace kiln
