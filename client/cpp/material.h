#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "client/cpp/handle.h"
#include "client/cpp/space.h"
#include "client/cpp/texture.h"
#include "kiln/v1/scene.pb.h"

namespace kiln {

// A texture that a material or the sky samples, and keeps alive. Later writes to it show.
struct TextureMap {
  Texture texture;
  Sampler sampler;
};

enum class Shading : uint8_t {
  // As in glTF.
  kMetallicRoughness = v1::Material::SHADING_METALLIC_ROUGHNESS,
  // As in OpenGL and MuJoCo.
  kBlinnPhong = v1::Material::SHADING_BLINN_PHONG,
  // Shows the albedo.
  kUnlit = v1::Material::SHADING_UNLIT,
};

// What alpha does. A surface that blends is that share of a pixel's colour, over what lies behind
// it, and stops that share of the light that casts its shadow. All other outputs keep it.
enum class AlphaMode : uint8_t {
  // As kMask in each world where `alpha_cutoff` is above 0, and as kBlend in the others.
  kAuto = v1::Material::ALPHA_MODE_UNSPECIFIED,
  // Nothing, and so alpha costs nothing. It takes no `alpha_cutoff`.
  kOpaque = v1::Material::ALPHA_MODE_OPAQUE,
  // What `alpha_cutoff` leaves is opaque.
  kMask = v1::Material::ALPHA_MODE_MASK,
  // What `alpha_cutoff` leaves blends.
  kBlend = v1::Material::ALPHA_MODE_BLEND,
};

// A surface's albedo is the product of its instance's colour, its vertices' colours, `base_color`
// and `base_color_map`. Its alpha is the product of the last two's.
struct MaterialOptions {
  Shading shading = Shading::kMetallicRoughness;
  Vec4 base_color = {1, 1, 1, 1};
  // Light that it gives off, times `emissive_map`; and `glow` times its albedo besides.
  Vec3 emissive = {0, 0, 0};
  float glow = 0;
  // For metallic-roughness.
  float metallic = 0;
  float roughness = 1;
  // For Blinn-Phong: a highlight's strength, and its exponent.
  float specular = 0;
  float shininess = 0;
  // No ray hits the surface where its alpha is less.
  float alpha_cutoff = 0;
  AlphaMode alpha_mode = AlphaMode::kAuto;
  // Takes the alpha of `base_color_map` to be 1, which is faster than finding that it is.
  bool ignore_map_alpha = false;
  // Maps are sampled at uv * uv_scale + uv_offset.
  Vec2 uv_scale = {1, 1};
  Vec2 uv_offset = {0, 0};
  // Of the normal map's X and Y.
  float normal_scale = 1;
  // 2D textures, as in glTF: roughness is green and metallic blue; a normal's Y is up the image.
  std::optional<TextureMap> base_color_map;
  std::optional<TextureMap> metallic_roughness_map;
  std::optional<TextureMap> normal_map;
  std::optional<TextureMap> emissive_map;
  std::string label;
};

// An element of Scene::material_parameters().
struct MaterialParameters {
  Vec4 base_color = {1, 1, 1, 1};
  Vec2 uv_scale = {1, 1};
  Vec2 uv_offset = {0, 0};
  float specular = 0;
  float shininess = 0;
  float glow = 0;
  // The index of the material whose maps it shows: at first its own.
  float maps = 0;
  Vec3 emissive = {0, 0, 0};
  float normal_scale = 1;
  float metallic = 0;
  float roughness = 1;
  float alpha_cutoff = 0;
  float unused = 0;
};
static_assert(sizeof(MaterialParameters) == 20 * sizeof(float));

// How surfaces look. Any number of instances and scenes share it.
class Material {
 public:
  explicit Material(SharedHandle handle) : handle_(std::move(handle)) {}

  uint64_t handle() const { return handle_->value(); }

 private:
  SharedHandle handle_;
};

}  // namespace kiln
