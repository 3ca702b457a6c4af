#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "client/cpp/handle.h"
#include "client/cpp/layouts.h"
#include "client/cpp/space.h"
#include "client/cpp/texture.h"

namespace kiln {

// A 2 x 3 matrix, row by row, which multiplies the column u, v, 1.
using UvTransform = std::array<float, 6>;
inline constexpr UvTransform kSameUvs = {1, 0, 0, 0, 1, 0};

// A texture that a material or the sky samples, and keeps alive. Later writes to it show.
struct TextureMap {
  Texture texture;
  Sampler sampler;
  // The rest is only for a material's 2D maps. 1 takes a mesh's `second_uvs`, where it has them.
  uint32_t uv_set = 0;
  // It comes before the material's `uv_scale` and `uv_offset`.
  UvTransform uv_transform = kSameUvs;
};

// MaterialParameters is an element of Scene::material_parameters().
inline constexpr MaterialParameters kDefaultMaterial;

// A surface's albedo is the product of its instance's colour, its vertices' colours, `base_color`
// and `base_color_map`. Its alpha is the product of the last two's. What the shading does not
// read must keep its default.
struct MaterialOptions {
  // kMetallicRoughness is as in glTF, kBlinnPhong as in OpenGL and MuJoCo; kUnlit shows the albedo.
  Shading shading = Shading::kMetallicRoughness;
  Vec4 base_color = kDefaultMaterial.base_color;
  // Light that it gives off, times `emissive_map`; and `glow` times its albedo besides.
  Vec3 emissive = kDefaultMaterial.emissive;
  float glow = kDefaultMaterial.glow;
  // For metallic-roughness.
  float metallic = kDefaultMaterial.metallic;
  float roughness = kDefaultMaterial.roughness;
  // For Blinn-Phong: a highlight's strength, and its exponent.
  float specular = kDefaultMaterial.specular;
  float shininess = kDefaultMaterial.shininess;
  // No ray hits the surface where its alpha is less.
  float alpha_cutoff = kDefaultMaterial.alpha_cutoff;
  // What `alpha_cutoff` leaves is opaque with kMask. With kBlend, its alpha is its share of a
  // pixel's colour, and of the light that it stops; other outputs keep it. kAuto masks in each
  // world where there is a cutoff, and blends in the others. kOpaque takes no cutoff, and alpha
  // costs nothing.
  AlphaMode alpha_mode = AlphaMode::kAuto;
  // Takes the alpha of `base_color_map` to be 1, which is faster than finding that it is.
  bool ignore_map_alpha = false;
  // Maps are sampled at uv * uv_scale + uv_offset.
  Vec2 uv_scale = kDefaultMaterial.uv_scale;
  Vec2 uv_offset = kDefaultMaterial.uv_offset;
  // Of the normal map's X and Y.
  float normal_scale = kDefaultMaterial.normal_scale;
  // The share of `occlusion_map`'s darkening that shows.
  float occlusion_strength = kDefaultMaterial.occlusion_strength;
  // 2D textures, as in glTF: roughness is green and metallic blue; a normal's Y is up the image.
  std::optional<TextureMap> base_color_map;
  // For Blinn-Phong, its green multiplies `shininess` and its blue `specular`.
  std::optional<TextureMap> metallic_roughness_map;
  std::optional<TextureMap> normal_map;
  std::optional<TextureMap> emissive_map;
  // Red is the share of ambient light that reaches the surface.
  std::optional<TextureMap> occlusion_map;
  std::string label;
};

// How surfaces look. Any number of instances and scenes share it.
class Material {
 public:
  explicit Material(SharedHandle handle) : handle_(std::move(handle)) {}

  uint64_t handle() const { return handle_->value(); }

 private:
  SharedHandle handle_;
};

}  // namespace kiln
