// What sampler hardware reads, and how.

#pragma once

#include <array>
#include <cstdint>

namespace kiln::backends {

enum class ImageShape : uint8_t { k2d, k2dArray, k3d };

// Kernels read the integer types as integers, and the others as floats.
enum class ChannelType : uint8_t {
  kUnorm8,
  kSrgb8,  // Decoded before filtering. A fourth channel is linear.
  kHalf,
  kFloat,
  kUint8,
  kInt8,
  kUint32,
  kInt32,
};

constexpr bool IsInteger(ChannelType type) { return type >= ChannelType::kUint8; }

constexpr uint32_t ChannelBytes(ChannelType type) {
  using enum ChannelType;
  if (type == kFloat || type == kUint32 || type == kInt32) return 4;
  return type == kHalf ? 2 : 1;
}

struct ImageDescription {
  ImageShape shape = ImageShape::k2d;
  // Width, height, and the depth or the number of layers, which is 1 in a 2D image. None is zero.
  std::array<uint32_t, 3> size = {1, 1, 1};
  // At most as many as it takes to reach one texel.
  uint32_t levels = 1;
  ChannelType type = ChannelType::kUnorm8;
  uint32_t channels = 4;  // 1, 2 or 4.

  constexpr uint32_t texel_bytes() const { return channels * ChannelBytes(type); }

  // Each level halves the sizes, rounding down, and keeps the number of layers.
  constexpr std::array<uint32_t, 3> LevelSize(uint32_t level) const {
    const auto halve = [&](uint32_t full) { return full >> level == 0 ? 1 : full >> level; };
    return {halve(size[0]), halve(size[1]), shape == ImageShape::k3d ? halve(size[2]) : size[2]};
  }
};

enum class Filter : uint8_t { kPoint, kLinear };

// What lies outside the image. The border is zero in every channel.
enum class AddressMode : uint8_t { kWrap, kClamp, kMirror, kBorder };

// Its coordinates run from 0 to 1. An image of integers takes only point filters.
struct Sampler {
  Filter filter = Filter::kPoint;
  Filter mip_filter = Filter::kPoint;
  std::array<AddressMode, 3> address_modes = {};
};

}  // namespace kiln::backends
