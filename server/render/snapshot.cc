#include "server/render/snapshot.h"

#include <algorithm>
#include <utility>

namespace kiln::render {
namespace {

DeviceLight BuiltInLight(LightKind kind, float strength) {
  return {.parameters = {.direction = {-0.3F, 0.4F, -1},
                         .color = glm::vec3(strength),
                         .specular_color = glm::vec3(strength)},
          .kind = kind};
}

// With the parameters that it was made with. kernels/render/finish.slang has the same rules.
Features AlphaFeatures(const Material& material) {
  const float cutoff = material.parameters.alpha_cutoff;
  const float least_alpha = material.has_map_alpha ? 0 : material.parameters.base_color.a;
  const bool blends = material.alpha_mode == AlphaMode::kBlend ||
                      (material.alpha_mode == AlphaMode::kAuto && cutoff == 0);
  Features features;
  features.Add(Feature::kCutOuts, least_alpha < cutoff);
  features.Add(Feature::kBlending, blends && least_alpha < 1);
  return features;
}

}  // namespace

Snapshot::Snapshot(PagedArray<DeviceInstance> instances, const std::vector<Shape>& shapes,
                   std::vector<std::shared_ptr<const Mesh>> meshes,
                   const std::vector<std::shared_ptr<const Material>>& materials,
                   const std::vector<Light>& lights)
    : instances_(std::move(instances)), meshes_(std::move(meshes)) {
  for (const Shape shape : shapes) {
    features_.Add(Feature::kPlanes, shape == Shape::kPlane);
    features_.Add(Feature::kBoxes, shape == Shape::kBox);
    features_.Add(Feature::kEllipsoids, shape == Shape::kEllipsoid);
    features_.Add(Feature::kCapsules, shape == Shape::kCapsule);
    features_.Add(Feature::kCylinders, shape == Shape::kCylinder);
    features_.Add(Feature::kMeshes, shape == Shape::kMesh);
  }
  for (const auto& mesh : meshes_) {
    features_.Add(Feature::kVertexNormals, mesh != nullptr && mesh->has_normals);
    features_.Add(Feature::kVertexColors, mesh != nullptr && mesh->has_colors);
  }
  for (const auto& material : materials) AddMaterial(material != nullptr ? *material : Material());
  for (const Light& light : lights) AddLight(light);

  const auto lights_nothing = [](const DeviceLight& light) {
    return light.kind == LightKind::kNone || light.kind == LightKind::kSky;
  };
  if (std::ranges::all_of(lights_, lights_nothing)) {
    lights_.push_back(BuiltInLight(LightKind::kDirectional, 0.6F));
    lights_.push_back(BuiltInLight(LightKind::kHeadlight, 0.25F));
    lights_.push_back(BuiltInLight(LightKind::kAmbient, 0.15F));
  }
}

void Snapshot::AddMaterial(const Material& material) {
  DeviceMaterial slot = {.parameters = material.ParametersAt(materials_.size()),
                         .shading = material.shading,
                         .maps = material.has_map_alpha ? kMapAlphaBit : 0,
                         .alpha_mode = material.alpha_mode};

  for (uint32_t i = 0; i < kMapsPerMaterial; ++i) {
    AddTexture(material.maps[i]);
    if (material.maps[i].texture == nullptr) continue;
    slot.maps |= 1U << i;
    features_.Add(i == 0 ? Feature::kColorMaps : Feature::kDetailMaps);
  }
  materials_.push_back(slot);
  features_.Add(Feature::kMaterials, material.shading != Shading::kNone);
  features_.Add(Feature::kMetallicRoughness, material.shading == Shading::kMetallicRoughness);
  features_.Add(Feature::kBlinnPhong, material.shading == Shading::kBlinnPhong);
  features_.Add(Feature::kUnlit, material.shading == Shading::kUnlit);
  features_.Add(AlphaFeatures(material));
}

void Snapshot::AddLight(const Light& light) {
  DeviceLight slot = light.values;
  slot.column = lights_.size();
  if (slot.parameters.shadow > 0) ++shadow_casters_;
  if (light.map.texture != nullptr) {
    slot.texture = textures_.size();
    AddTexture(light.map);
    features_.Add(Feature::kSkyMap);
  }
  lights_.push_back(slot);
  features_.Add(Feature::kLocalLights,
                slot.kind == LightKind::kPoint || slot.kind == LightKind::kSpot);
}

void Snapshot::AddTexture(const TextureMap& map) {
  textures_.push_back(map.descriptor);
  if (map.texture != nullptr) texture_keepers_.push_back(map.texture);
}

}  // namespace kiln::render
