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

// A surface's albedo is the product of its instance's colour, its vertices' colours, `base_color`
// and `base_color_map`.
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
  // Unless this is 0, no ray hits the surface where the alpha of `base_color` and its map is less.
  float alpha_cutoff = 0;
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
