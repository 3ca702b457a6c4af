#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace kiln {

// Red, green, blue and alpha, which is not multiplied in.
template <typename Channel>
using PixelOf = std::array<Channel, 4>;

// How a map's bytes stand for its values.
enum class Transfer : uint8_t { kSrgb, kLinear };

template <typename Channel>
struct ImageOf {
  // What messages call it.
  std::string name;
  uint32_t width = 0;
  uint32_t height = 0;
  // Row by row, from the top.
  std::vector<PixelOf<Channel>> pixels;
  // Whether these are a file's floats, which a Transfer has encoded.
  bool is_from_floats = false;
};

// What the maps of models are.
using Rgba = PixelOf<uint8_t>;
using Image = ImageOf<uint8_t>;

// As precise as its file. Floats are linear.
using AnyImage = std::variant<Image, ImageOf<uint16_t>, ImageOf<float>>;

}  // namespace kiln
