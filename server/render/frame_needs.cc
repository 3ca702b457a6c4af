#include "server/render/frame_needs.h"

#include <algorithm>

#include "base/byte_range.h"

namespace kiln::render {
namespace {

using enum Feature;

constexpr Features kOfLighting = {kLocalLights,       kShadows,    kSkyMap,
                                  kMetallicRoughness, kBlinnPhong, kUnlit};
constexpr Features kOfSurfaces = {kVertexNormals, kVertexColors, kDetailMaps, kMipmaps};
constexpr Features kOfAlpha = {kMaterials, kColorMaps};

void MakeRoom(uint32_t& room, uint64_t needed, uint64_t multiple) {
  if (room < needed || room == 0) room = RoundUp(needed + (needed / 4) + 1, multiple);
}

}  // namespace

FrameNeeds FrameNeeds::GrownFor(Scene& scene, const SensorSettings& sensor,
                                bool can_rasterize) const {
  const Snapshot& snapshot = *scene.snapshot();
  FrameNeeds needs = *this;
  Features& all = needs.features;
  all.Add(sensor.features);
  all.Add(snapshot.features());
  all.Add(kFlatTiles, sensor.size.y < 4);
  all.Add(kRasterizing, can_rasterize && all.Has(kMeshes) && !all.HasAny(kOfAngularCharts) &&
                            !all.Has(kOrthographic));
  // What no output shows would only make one more variant to compile.
  if (!all.Has(kColor)) all.Remove(kOfLighting);
  if (!all.HasAny({kColorMaps, kDetailMaps})) all.Remove({kMipmaps});
  if (!all.HasAny({kColor, kAlbedo, kNormal, kIntensity})) {
    all.Remove(kOfSurfaces);
    if (!all.Has(kCutOuts)) all.Remove(kOfAlpha);
  }

  MakeRoom(needs.instances, snapshot.instances().size(), 32);
  MakeRoom(needs.meshes, snapshot.meshes().size(), 16);
  MakeRoom(needs.materials, snapshot.materials().size(), 16);
  MakeRoom(needs.lights, snapshot.lights().size(), 4);
  MakeRoom(needs.textures, snapshot.textures().size(), 64);
  if (all.Has(kShadows)) needs.shadow_casters = std::max(shadow_casters, snapshot.shadow_casters());
  needs.deformable_meshes.clear();
  for (const auto& mesh : snapshot.meshes()) {
    if (mesh != nullptr && mesh->positions != nullptr) needs.deformable_meshes.push_back(mesh);
  }
  needs.world_buffers = scene.world_buffers();
  return needs;
}

}  // namespace kiln::render
