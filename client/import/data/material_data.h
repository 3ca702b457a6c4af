#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "client/cpp/material.h"
#include "client/import/data/image.h"

namespace kiln {

struct MapData {
  // Never null. Maps that name one file share it.
  std::shared_ptr<const Image> image;
  Sampler sampler;
  // As in TextureMap.
  uint32_t uv_set = 0;
  UvTransform uv_transform = kSameUvs;
};

// All of a surface but its colour, which is its mesh's.
struct MaterialData {
  // Without maps. Its label is the name in the file, which may be any bytes.
  MaterialOptions options = {.ignore_map_alpha = true};
  // These two are in sRGB.
  std::optional<MapData> base_color_map;
  std::optional<MapData> emissive_map;
  // And these are linear.
  std::optional<MapData> metallic_roughness_map;
  std::optional<MapData> normal_map;
  std::optional<MapData> occlusion_map;
};

inline constexpr std::array kMaterialMaps = {
    &MaterialData::base_color_map, &MaterialData::emissive_map,
    &MaterialData::metallic_roughness_map, &MaterialData::normal_map, &MaterialData::occlusion_map};

// The alpha_cutoff of a material that blends. Where alpha is 0 in 8 bits, as between a twig's
// leaves, there is no surface for a lidar to hit.
inline constexpr float kClearCutoff = 0.5F / 255;

inline void Blend(MaterialOptions& options) {
  options.alpha_mode = AlphaMode::kBlend;
  options.alpha_cutoff = kClearCutoff;
}

}  // namespace kiln
