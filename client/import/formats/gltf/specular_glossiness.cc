#include "client/import/formats/gltf/specular_glossiness.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include <glm/common.hpp>
#include <glm/gtc/color_space.hpp>
#include <glm/packing.hpp>

#include "client/import/data/affine.h"

namespace kiln::gltf {
namespace {

// What a surface that is not metal reflects, head on.
constexpr double kDielectric = 0.04;

double Brightest(const glm::dvec3& color) { return std::max({color.r, color.g, color.b}); }

// The base colour c and the metallic m, last, for which
//   diffuse (1 - max(specular)) = c (1 - m) (1 - kDielectric)
//   specular = kDielectric (1 - m) + c m
// hold in their brightest channels. Without c, that is a quadratic in m.
glm::dvec4 Solve(const glm::dvec3& diffuse, const glm::dvec3& specular) {
  const double mirrored = Brightest(specular);
  if (mirrored <= kDielectric) return {diffuse, 0};
  const glm::dvec3 scattered = diffuse * (1 - mirrored) / (1 - kDielectric);
  const double b = Brightest(scattered) + mirrored - (2 * kDielectric);
  const double root = std::sqrt((b * b) + (4 * kDielectric * (mirrored - kDielectric)));
  const double metallic = std::clamp((root - b) / (2 * kDielectric), 0.0, 1.0);
  // In the other channels the two disagree. A grey highlight is not to bleach a painted surface.
  const glm::dvec3 as_paint = scattered / std::max(1 - metallic, 1e-6);
  const glm::dvec3 as_metal =
      (specular - (kDielectric * (1 - metallic))) / std::max(metallic, 1e-6);
  return {glm::clamp(glm::mix(as_paint, as_metal, metallic * metallic), 0.0, 1.0), metallic};
}

// The finer of the maps, if the result needs images of its own.
const MapData* GridOf(const SpecularGlossiness& source) {
  const auto& [diffuse, specular, glossiness, first, second] = source;
  if (!second) return first && Brightest(specular) > kDielectric ? &*first : nullptr;
  return first && first->image->pixels.size() > second->image->pixels.size() ? &*first : &*second;
}

// Linear, under the middle of a pixel of `grid`.
glm::dvec4 TexelUnder(const std::optional<MapData>& map, const Image& grid, uint64_t x,
                      uint64_t y) {
  static const auto kLinear = [] {
    std::array<double, 256> table = {};
    for (int byte = 0; byte < 256; ++byte)
      table[byte] = glm::convertSRGBToLinear(glm::dvec3(byte / 255.0)).x;
    return table;
  }();
  if (!map) return glm::dvec4(1);
  const Image& image = *map->image;
  const uint64_t column = ((2 * x) + 1) * image.width / grid.width / 2;
  const uint64_t row = ((2 * y) + 1) * image.height / grid.height / 2;
  const auto [red, green, blue, alpha] = image.pixels[(row * image.width) + column];
  return {kLinear[red], kLinear[green], kLinear[blue], alpha / 255.0};
}

Rgba ToRgba(const glm::vec4& color) { return std::bit_cast<Rgba>(glm::packUnorm4x8(color)); }

}  // namespace

uint64_t PixelsToConvert(const SpecularGlossiness& source) {
  const MapData* grid = GridOf(source);
  return grid != nullptr ? grid->image->pixels.size() : 0;
}

std::array<float, 3> ToMetallicRoughness(const SpecularGlossiness& source, MaterialData& material) {
  const MapData* map = GridOf(source);
  if (map == nullptr) {
    const glm::dvec4 solved = Solve(source.diffuse, source.specular);
    material.options.metallic = solved.w;
    material.options.roughness = 1 - source.glossiness;
    material.base_color_map = source.diffuse_map;
    return ToFloats(solved);
  }
  const Image& grid = *map->image;
  Image colors = grid;
  Image finish = grid;
  for (uint64_t index = 0; index < grid.pixels.size(); ++index) {
    const uint64_t x = index % grid.width;
    const uint64_t y = index / grid.width;
    const glm::dvec4 diffuse = TexelUnder(source.diffuse_map, grid, x, y);
    const glm::dvec4 specular = TexelUnder(source.specular_glossiness_map, grid, x, y);
    const glm::dvec4 solved =
        Solve(glm::dvec3(diffuse) * source.diffuse, glm::dvec3(specular) * source.specular);
    colors.pixels[index] = ToRgba({glm::convertLinearToSRGB(glm::vec3(solved)), diffuse.a});
    finish.pixels[index] = ToRgba({0, 1 - (specular.a * source.glossiness), solved.w, 1});
  }
  material.options.metallic = material.options.roughness = 1;
  material.base_color_map = material.metallic_roughness_map = *map;
  material.base_color_map->image = std::make_shared<const Image>(std::move(colors));
  material.metallic_roughness_map->image = std::make_shared<const Image>(std::move(finish));
  return {1, 1, 1};
}

}  // namespace kiln::gltf
