#include "client/import/data/tidy_material.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kiln {
namespace {

// One of the maps, if they all take their UVs alike.
const MapData* CommonUvs(const MaterialData& material) {
  const MapData* common = nullptr;
  for (const auto member : kMaterialMaps) {
    const std::optional<MapData>& map = material.*member;
    if (!map) continue;
    if (common == nullptr) common = &*map;
    if (map->uv_set != common->uv_set || map->uv_transform != common->uv_transform) return nullptr;
  }
  return common;
}

void Confine(float& value, float least, float most) {
  value = std::clamp(std::isnan(value) ? 0 : value, least, most);
}

}  // namespace

bool HasMaps(const MaterialData& material) {
  return std::ranges::any_of(kMaterialMaps,
                             [&](auto member) { return (material.*member).has_value(); });
}

MaterialData WithoutMaps(MaterialData material) {
  if (material.emissive_map) material.options.emissive = {};
  if (material.metallic_roughness_map) material.options.metallic = material.options.specular = 0;
  return {.options = std::move(material.options)};
}

void FitUvs(MeshData& mesh, const MaterialData& material) {
  // A map whose set the mesh lacks takes the one that it has.
  if (mesh.uvs.empty()) std::swap(mesh.uvs, mesh.second_uvs);
  if (const MapData* common = CommonUvs(material)) {
    if (common->uv_set == 1 && !mesh.second_uvs.empty()) std::swap(mesh.uvs, mesh.second_uvs);
    const UvTransform& m = common->uv_transform;
    for (Vec2& uv : mesh.uvs) {
      uv = {(m[0] * uv[0]) + (m[1] * uv[1]) + m[2], (m[3] * uv[0]) + (m[4] * uv[1]) + m[5]};
    }
  } else if (std::ranges::any_of(kMaterialMaps, [&](auto member) {
               return material.*member && (material.*member)->uv_set == 1;
             })) {
    return;
  }
  mesh.second_uvs = {};
}

MaterialData TidyMaterial(MaterialData material) {
  if (CommonUvs(material) != nullptr) {
    for (const auto member : kMaterialMaps) {
      if (auto& map = material.*member) map = MapData{map->image, map->sampler};
    }
  }
  constexpr float kHuge = 1e9;
  MaterialOptions& options = material.options;
  for (float& channel : options.base_color) Confine(channel, 0, 1);
  for (float& channel : options.emissive) Confine(channel, 0, kHuge);
  for (float* fraction : {&options.metallic, &options.roughness, &options.alpha_cutoff,
                          &options.occlusion_strength}) {
    Confine(*fraction, 0, 1);
  }
  Confine(options.specular, 0, kHuge);
  Confine(options.shininess, 0, kHuge);
  Confine(options.normal_scale, -kHuge, kHuge);
  return material;
}

}  // namespace kiln
