#include "client/import/formats/layers/derived_images.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <vector>

#include <glm/common.hpp>
#include <glm/ext/vector_uint3_sized.hpp>
#include <glm/geometric.hpp>
#include <glm/gtc/color_space.hpp>
#include <glm/vec3.hpp>

#include "base/text.h"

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
  if (image.width == grid.width && image.height == grid.height) {
    return image.pixels[(y * image.width) + x];
  }
  const uint64_t column = ((2 * x) + 1) * image.width / grid.width / 2;
  const uint64_t row = ((2 * y) + 1) * image.height / grid.height / 2;
  return image.pixels[(row * image.width) + column];
}

// Tables, since a map has millions of values and powers are slow.
class Srgb {
 public:
  static const Srgb& Tables() {
    static const Srgb kTables;
    return kTables;
  }

  float Decode(uint8_t byte) const { return decoded_[byte]; }
  uint8_t Encode(float fraction) const { return encoded_[static_cast<size_t>(fraction * kSteps)]; }

 private:
  static constexpr int kSteps = 1 << 16;

  Srgb() {
    for (auto [byte, value] : std::views::enumerate(decoded_)) {
      value = glm::convertSRGBToLinear(glm::vec3(byte / 255.0F)).x;
    }
    for (auto [step, byte] : std::views::enumerate(encoded_)) {
      byte = std::lround(255 * glm::convertLinearToSRGB(glm::vec3((step + 0.5F) / kSteps), 2.4F).x);
    }
  }

  std::array<float, 256> decoded_;
  std::array<uint8_t, kSteps + 1> encoded_;
};

// Where its map has that pixel.
glm::vec4 ValueOf(const Signal& signal, const Rgba& pixel, const Srgb& srgb) {
  glm::vec4 texel = glm::vec4(pixel[0], pixel[1], pixel[2], pixel[3]) / 255.0F;
  if (signal.ignore_map_alpha) texel.a = 1;
  if (signal.channel) {
    texel = glm::vec4(ChannelOf(pixel, *signal.channel) / 255.0F);
  } else if (signal.transfer == Transfer::kSrgb) {
    texel = {srgb.Decode(pixel[0]), srgb.Decode(pixel[1]), srgb.Decode(pixel[2]), texel.a};
  }
  return (signal.factor * texel) + signal.bias;
}

Rgba Encoded(const glm::vec4& value, Transfer transfer, const Srgb& srgb) {
  Rgba pixel;
  for (int channel = 0; channel < 4; ++channel) {
    const float fraction = value[channel] > 0 ? std::min(value[channel], 1.0F) : 0;  // NaN too.
    pixel[channel] = transfer == Transfer::kSrgb && channel < 3 ? srgb.Encode(fraction)
                                                                : std::lround(fraction * 255);
  }
  return pixel;
}

// Of those that have no map; the others' are yet to be found.
std::vector<glm::vec4> UniformValues(std::span<const Signal> signals) {
  return {std::from_range, signals | std::views::transform([](const Signal& signal) {
                             return signal.factor + signal.bias;
                           })};
}

Image Bake(DerivedImages::Formula* formula, std::span<const Signal> signals, const Image& grid,
           Transfer transfer) {
  const Srgb& srgb = Srgb::Tables();
  std::vector<glm::vec4> values = UniformValues(signals);
  Image baked = {.name = grid.name, .width = grid.width, .height = grid.height};
  baked.pixels.reserve(grid.pixels.size());
  for (uint64_t y = 0; y < grid.height; ++y) {
    for (uint64_t x = 0; x < grid.width; ++x) {
      for (const auto [signal, value] : std::views::zip(signals, values)) {
        if (signal.map) value = ValueOf(signal, PixelUnder(*signal.map->image, grid, x, y), srgb);
      }
      baked.pixels.push_back(Encoded(formula(values), transfer, srgb));
    }
  }
  return baked;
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
  glm::dvec3 sum(0);
  // The unused parts of an atlas are black, and have no say.
  int64_t votes_for_normals = 0;
  for (const Rgba& pixel : image->pixels) {
    const uint8_t value = ChannelOf(pixel, ImageChannel::kBrightness);
    sum += glm::dvec3(pixel[0], pixel[1], pixel[2]);
    if (value > 0) votes_for_normals += IsNormal(pixel) ? 1 : -1;
    summary.has_alpha |= pixel[3] != 255;
  }
  summary.holds_normals = votes_for_normals > 0;
  summary.mean_color = sum / (255.0 * image->pixels.size());
  return summary;
}

DerivedImages::SignalKey DerivedImages::KeyOf(const Signal& signal) {
  return {signal.map ? signal.map->image : nullptr,
          std::bit_cast<std::array<uint32_t, 4>>(signal.factor),
          std::bit_cast<uint32_t>(signal.bias),
          signal.channel,
          signal.transfer,
          signal.ignore_map_alpha};
}

absl::StatusOr<Signal> DerivedImages::Derive(Formula* formula, std::initializer_list<Signal> inputs,
                                             Transfer transfer) {
  std::vector<Signal> signals = inputs;
  Signal result = {.transfer = transfer};
  for (Signal& signal : signals) {
    if (!signal.map) continue;
    if (!result.map) result.map = signal.map;
    KILN_ASSIGN_OR_RETURN(const bool can_join, CanJoin(*signal.map, *result.map));
    if (!can_join) {
      signal.map.reset();
    } else if (signal.map->image->pixels.size() > result.map->image->pixels.size()) {
      result.map->image = signal.map->image;
    }
  }
  if (!result.map) return Signal{.factor = formula(UniformValues(signals))};

  Shared& known = derived_[{std::bit_cast<uintptr_t>(formula),
                            transfer,
                            {std::from_range, signals | std::views::transform(KeyOf)}}];
  if (known == nullptr) {
    const Image& grid = *result.map->image;
    KILN_RETURN_IF_ERROR(context_.Reserve(kPixels, grid.pixels.size()));
    known = std::make_shared<const Image>(Bake(formula, signals, grid, transfer));
  }
  result.map->image = known;
  result.ignore_map_alpha = false;
  return result;
}

absl::StatusOr<bool> DerivedImages::CanJoin(const MapData& map, const MapData& other) {
  if (map.uv_set == other.uv_set && map.uv_transform == other.uv_transform) return true;
  KILN_RETURN_IF_ERROR(context_.Lose(Format("the texture {} cannot be placed otherwise than {}",
                                            Quoted(map.image->name), Quoted(other.image->name))));
  return false;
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
