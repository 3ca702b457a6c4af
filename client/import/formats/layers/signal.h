#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <glm/vec4.hpp>

#include "client/import/data/material_data.h"

namespace kiln {

enum class ImageChannel : uint8_t { kRed, kGreen, kBlue, kAlpha, kBrightness };

// An input of a material, which may vary over a surface: `factor` times its map, plus `bias`. A
// number stands in all four channels.
struct Signal {
  glm::vec4 factor{1};
  std::optional<MapData> map;
  // The one that holds a number. Without it, the map is a colour.
  std::optional<ImageChannel> channel;
  // Of a colour.
  Transfer transfer = Transfer::kSrgb;
  bool ignore_map_alpha = true;
  float bias = 0;

  // The same, with a map.
  Signal From(std::optional<MapData> source, std::optional<ImageChannel> number) const {
    Signal signal = *this;
    if (factor != glm::vec4(0)) signal.map = std::move(source);
    signal.channel = number;
    return signal;
  }
};

inline Signal Uniform(float number) { return {.factor = glm::vec4(number)}; }

}  // namespace kiln
