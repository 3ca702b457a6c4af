#include "client/import/formats/phong/phong.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/import/data/affine.h"
#include "client/import/data/tidy_material.h"

namespace kiln {
namespace {

bool Shows(const std::optional<PhongMap>& map) { return map && map->data.image != nullptr; }

// Beside a map, exporters write black for a colour that they do not use.
bool IsBlack(const std::optional<glm::vec3>& color) { return color == glm::vec3(0); }

float MeanOf(const glm::vec3& color) { return (color.r + color.g + color.b) / 3; }

glm::vec3 SpecularOf(const PhongMaterial& source) {
  return Shows(source.specular_map) && IsBlack(source.specular) ? glm::vec3(1) : source.specular;
}

// That of the GGX highlight which is as wide. Walter et al., "Microfacet Models for Refraction
// through Rough Surfaces" (2007).
float RoughnessOf(float shininess) { return std::pow(2 / (std::max(shininess, 0.0F) + 2), 0.25F); }

void ConvertEmission(const PhongMaterial& source, MaterialData& material) {
  if (!source.emission_map) {
    material.options.emissive = ToFloats(source.emission);
  } else if (Shows(source.emission_map)) {  // Without the map that says where, all would glow.
    material.emissive_map = source.emission_map->data;
    material.options.emissive = ToFloats(IsBlack(source.emission) ? glm::vec3(1) : source.emission);
  }
}

}  // namespace

UvTransform TiledUvs(const glm::vec2& scale, const glm::vec2& offset) {
  return {scale.x, 0, offset.x, 0, scale.y, 1 - scale.y - offset.y};
}

void PhongSurface::Paint(MeshData& mesh) const {
  mesh.color = color;
  mesh.material = material;
  if (has_color_map && !mesh.uvs.empty()) mesh.colors = {};
}

absl::StatusOr<PhongSurface> PhongConverter::Convert(const PhongMaterial& source) {
  PhongSurface surface = {.has_color_map = Shows(source.diffuse_map)};
  if (!source.diffuse_map || !IsBlack(source.diffuse)) {
    surface.color = source.diffuse.transform(ToFloats);
  }
  MaterialData material;
  MaterialOptions& options = material.options;
  options.label = source.name;
  if (surface.has_color_map) material.base_color_map = source.diffuse_map->data;
  KILN_RETURN_IF_ERROR(ConvertOpacity(source, material));
  if (source.unlit) {
    options.shading = Shading::kUnlit;
  } else {
    ConvertEmission(source, material);
    KILN_RETURN_IF_ERROR(ConvertDetail(source, material));
    KILN_RETURN_IF_ERROR(source.is_metallic_roughness()
                             ? ConvertMetallicRoughness(source, surface.color, material)
                             : ConvertHighlight(source, material));
  }

  surface.has_maps = HasMaps(material);
  const bool is_matt = options.shading == Shading::kBlinnPhong && options.specular == 0 &&
                       options.emissive == Vec3{} && options.alpha_mode != AlphaMode::kBlend;
  if (surface.has_maps || !is_matt) {
    surface.material = materials_.size();
    materials_.push_back(std::move(material));
  }
  return surface;
}

absl::Status PhongConverter::ConvertOpacity(const PhongMaterial& source, MaterialData& material) {
  if (source.opacity > 0 && source.opacity < 1) {
    material.options.base_color[3] = source.opacity;
    Blend(material.options);
  }
  if (!Shows(source.opacity_map)) return absl::OkStatus();
  PhongMap mask = *source.opacity_map;
  const bool is_color_map =
      material.base_color_map && material.base_color_map->image == mask.data.image;
  // Exporters name an image without saying which of its channels they mean.
  if (mask.channel == ImageChannel::kBrightness &&
      (is_color_map || images_.HasAlpha(mask.data.image))) {
    mask = {.data = mask.data, .channel = ImageChannel::kAlpha};
  }
  material.options.ignore_map_alpha = false;
  Blend(material.options);
  return Merge(mask, material.base_color_map, ImageChannel::kAlpha);
}

absl::Status PhongConverter::ConvertDetail(const PhongMaterial& source, MaterialData& material) {
  if (Shows(source.bump_map)) {
    MapData& map = material.normal_map.emplace(source.bump_map->data);
    KILN_ASSIGN_OR_RETURN(map.image, images_.Normals(map.image, source.bump_map->channel));
    material.options.normal_scale = source.bump_scale;
  }
  const auto& ambient = source.ambient_map;
  if (!Shows(ambient)) return absl::OkStatus();
  if (source.diffuse_map && source.diffuse_map->data.image == ambient->data.image)
    return absl::OkStatus();
  return Merge(*ambient, material.occlusion_map, ImageChannel::kRed);
}

absl::Status PhongConverter::ConvertHighlight(const PhongMaterial& source, MaterialData& material) {
  MaterialOptions& options = material.options;
  options.shading = Shading::kBlinnPhong;
  if (source.shininess <= 0) return absl::OkStatus();
  glm::vec3 color = SpecularOf(source);
  options.shininess = source.shininess;
  options.specular = MeanOf(color);
  std::optional<MapData>& both = material.metallic_roughness_map;
  if (Shows(source.specular_map)) {
    color *= images_.MeanColor(source.specular_map->data.image);
    KILN_RETURN_IF_ERROR(Merge(*source.specular_map, both, ImageChannel::kBlue));
  }
  WarnOfTint(color, context_);
  if (!Shows(source.shininess_map) || options.specular == 0) return absl::OkStatus();
  return Merge(*source.shininess_map, both, ImageChannel::kGreen);
}

absl::Status PhongConverter::ConvertMetallicRoughness(const PhongMaterial& source,
                                                      std::optional<Vec3>& color,
                                                      MaterialData& material) {
  MaterialOptions& options = material.options;
  // A map stands in place of its number.
  options.metallic = Shows(source.metallic_map) ? 1 : source.metallic.value_or(0);
  options.roughness =
      Shows(source.roughness_map) ? 1 : source.roughness.value_or(RoughnessOf(source.shininess));
  std::optional<MapData>& both = material.metallic_roughness_map;
  if (Shows(source.roughness_map)) {
    KILN_RETURN_IF_ERROR(Merge(*source.roughness_map, both, ImageChannel::kGreen));
  }
  if (Shows(source.metallic_map)) {
    KILN_RETURN_IF_ERROR(Merge(*source.metallic_map, both, ImageChannel::kBlue));
  }

  Layers layers = source.layers;
  if (source.has_specular_level && Shows(source.specular_map)) {
    layers.specular = Uniform(2).From(source.specular_map->data, source.specular_map->channel);
  } else if (source.has_specular_level && !source.specular_map) {
    layers.specular = Uniform(2 * MeanOf(source.specular));
  }
  const glm::vec3 before = color ? glm::vec3(ToVector(*color)) : glm::vec3(1);
  glm::vec3 after = before;
  KILN_RETURN_IF_ERROR(Flatten(layers, after, material, images_, context_));
  if (after != before) color = ToFloats(after);
  return absl::OkStatus();
}

absl::Status PhongConverter::Merge(const PhongMap& from, std::optional<MapData>& into,
                                   ImageChannel channel) {
  const MapData& data = from.data;
  KILN_ASSIGN_OR_RETURN(const bool can_join, images_.CanJoin(data, into.value_or(data)));
  if (!can_join) return absl::OkStatus();
  const DerivedImages::Shared base = into ? into->image : nullptr;
  if (!into) into = data;
  KILN_ASSIGN_OR_RETURN(into->image,
                        images_.Merged(base, channel, data.image, from.channel, from.inverted));
  return absl::OkStatus();
}

}  // namespace kiln
