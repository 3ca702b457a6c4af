#include "client/import/formats/phong/phong.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/data/tidy_material.h"

namespace kiln {
namespace {

bool Shows(const std::optional<PhongMap>& map) { return map && map->data.image != nullptr; }

// Beside a map, exporters write black for a colour that they do not use.
bool IsBlack(const std::optional<glm::vec3>& color) { return color == glm::vec3(0); }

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
    KILN_RETURN_IF_ERROR(ConvertShading(source, material));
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

absl::Status PhongConverter::ConvertShading(const PhongMaterial& source, MaterialData& material) {
  MaterialOptions& options = material.options;
  if (Shows(source.bump_map)) {
    MapData& map = material.normal_map.emplace(source.bump_map->data);
    KILN_ASSIGN_OR_RETURN(map.image, images_.Normals(map.image, source.bump_map->channel));
    options.normal_scale = source.bump_scale;
  }

  if (source.metallic || source.roughness || source.metallic_map || source.roughness_map) {
    // A map stands in place of its number.
    options.metallic = Shows(source.metallic_map) ? 1 : source.metallic.value_or(0);
    options.roughness = Shows(source.roughness_map) ? 1 : source.roughness.value_or(1);
    std::optional<MapData>& both = material.metallic_roughness_map;
    if (Shows(source.roughness_map)) {
      KILN_RETURN_IF_ERROR(Merge(*source.roughness_map, both, ImageChannel::kGreen));
    }
    if (Shows(source.metallic_map)) {
      KILN_RETURN_IF_ERROR(Merge(*source.metallic_map, both, ImageChannel::kBlue));
    }
    return absl::OkStatus();
  }

  options.shading = Shading::kBlinnPhong;
  if (source.shininess <= 0) return absl::OkStatus();
  options.shininess = source.shininess;
  options.specular = (source.specular.r + source.specular.g + source.specular.b) / 3;
  if (Shows(source.specular_map)) {
    const DerivedImages::Shared& image = source.specular_map->data.image;
    if (IsBlack(source.specular)) options.specular = 1;
    options.specular *= images_.MeanBrightness(image);
    context_.Warn(Format("highlights have the mean strength of {}", Quoted(image->name)));
  }
  return absl::OkStatus();
}

absl::Status PhongConverter::Merge(const PhongMap& from, std::optional<MapData>& into,
                                   ImageChannel channel) {
  const MapData& data = from.data;
  if (into &&
      std::tie(into->uv_set, into->uv_transform) != std::tie(data.uv_set, data.uv_transform)) {
    return context_.Lose(Format("the texture {} cannot be placed otherwise than {}",
                                Quoted(data.image->name), Quoted(into->image->name)));
  }
  const DerivedImages::Shared base = into ? into->image : nullptr;
  if (!into) into = data;
  KILN_ASSIGN_OR_RETURN(into->image,
                        images_.Merged(base, channel, data.image, from.channel, from.inverted));
  return absl::OkStatus();
}

}  // namespace kiln
