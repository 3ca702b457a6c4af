#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

using Rgba = std::array<uint8_t, 4>;

struct Image {
  // A few bytes of a file can claim any size, so both are checked before it is decoded.
  static constexpr uint32_t kMaxSide = 16384;
  static constexpr uint64_t kMaxPixels = uint64_t{8192} * 8192;

  // What messages call it.
  std::string name;
  uint32_t width = 0;
  uint32_t height = 0;
  // Row by row, from the top. Alpha is not multiplied in.
  std::vector<Rgba> pixels;
};

}  // namespace kiln
