#include "server/render/scene/device_tables.h"

#include <bit>
#include <cstddef>
#include <utility>

namespace kiln::render {
namespace {

// With the parameters that it was made with. kernels/render/materials.slang has the same rules.
Features FeaturesOf(const DeviceMaterial& material) {
  const float cutoff = material.parameters.alpha_cutoff;
  const float least_alpha =
      (material.maps & kMapAlphaBit) != 0 ? 0 : material.parameters.base_color.a;
  const bool blends = material.alpha_mode == AlphaMode::kBlend ||
                      (material.alpha_mode == AlphaMode::kAuto && cutoff == 0);
  Features features;
  features.Add(Feature::kCutOuts, least_alpha < cutoff);
  features.Add(Feature::kBlending, blends && least_alpha < 1);
  features.Add(Feature::kMaterials, material.shading != Shading::kNone);
  features.Add(Feature::kMetallicRoughness, material.shading == Shading::kMetallicRoughness);
  features.Add(Feature::kBlinnPhong, material.shading == Shading::kBlinnPhong);
  features.Add(Feature::kUnlit, material.shading == Shading::kUnlit);
  constexpr uint32_t kColorMapBit = 1U << std::to_underlying(Map::kBaseColor);
  features.Add(Feature::kColorMaps, (material.maps & kColorMapBit) != 0);
  features.Add(Feature::kDetailMaps,
               (material.maps & ~(kColorMapBit | kMapAlphaBit | kCubeMapBit)) != 0);
  features.Add(Feature::kCubeMaps, (material.maps & kCubeMapBit) != 0);
  features.Add(Feature::kMapUvs, material.maps_with_uvs != 0);
  return features;
}

DeviceMesh ForDevice(const Mesh& mesh) {
  return {.indices = SpanOf<glm::uvec4>(mesh.indices),
          .vertices = SpanOf<DeviceVertex>(mesh.vertices),
          .bvh = SpanOf<glm::uvec4>(mesh.bvh),
          .clusters = SpanOf<ClusterBounds>(mesh.clusters),
          .cluster_lanes = SpanOf<ClusterLane>(mesh.cluster_lanes),
          .second_uvs = SpanOf<glm::vec2>(mesh.second_uvs),
          .has_normals = mesh.has_normals ? 1U : 0U,
          .has_uvs = mesh.has_uvs ? 1U : 0U};
}

int FaceBitsOf(const DeviceMesh& mesh) { return std::bit_width(mesh.indices.count - 1); }

// A slot that was freed may lie past the table's new end.
template <typename Slot>
void Store(PagedArray<Slot>& table, size_t index, size_t size, const Slot& slot) {
  table.Resize(size);
  if (index < size) table.Set(index, slot);
}

}  // namespace

void DeviceTables::Note(const DeviceInstance& instance, bool filled, uint32_t /*index*/,
                        uint32_t /*size*/) {
  const int change = filled ? 1 : -1;
  Count({instance.shape}, filled);
  instance_count_ += change;
  if (instance.is_fixed == 0) return;
  fixed_count_ += change;
  ++fixed_version_;
  if (instance.shape == Shape::kMesh)
    fixed_face_bits_[FaceBitsOf(meshes_[instance.mesh])] += change;
}

void DeviceTables::Note(const std::shared_ptr<const Mesh>& mesh, bool filled, uint32_t index,
                        uint32_t size) {
  Features features;
  features.Add(Feature::kVertexNormals, mesh->has_normals);
  features.Add(Feature::kVertexColors, mesh->has_colors);
  Count(features, filled);
  face_bits_[FaceBitsOf(ForDevice(*mesh))] += filled ? 1 : -1;
  Store(meshes_, index, size, filled ? ForDevice(*mesh) : DeviceMesh());
  if (!filled) deformable_meshes_.erase(index);
  if (filled && mesh->positions != nullptr) deformable_meshes_.emplace(index, mesh);
}

void DeviceTables::Note(const std::shared_ptr<const Material>& material, bool filled,
                        uint32_t index, uint32_t size) {
  Count(FeaturesOf(material->values), filled);
  if (material->values.alpha_mode != AlphaMode::kOpaque) materials_with_alpha_ += filled ? 1 : -1;
  Store(materials_, index, size, filled ? material->At(index) : DeviceMaterial());
  for (uint32_t i = 0; i < kMapCount; ++i) {
    Store(maps_, (index * kMapCount) + i, size * kMapCount,
          filled ? material->maps[i].descriptor : backends::TextureDescriptor());
  }
}

Features DeviceTables::features() const {
  Features all;
  for (const auto& [features, count] : uses_) all.Add(features);
  return all;
}

int DeviceTables::MostOf(const BitCounts& counts) {
  int bits = counts.size() - 1;
  while (bits > 0 && counts[bits] == 0) --bits;
  return bits;
}

void DeviceTables::Count(Features features, bool filled) {
  const auto use = uses_.try_emplace(features).first;
  use->second += filled ? 1 : -1;
  if (use->second == 0) uses_.erase(use);
}

}  // namespace kiln::render
