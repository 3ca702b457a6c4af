#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/launch_abi.h"
#include "server/render/assets.h"
#include "server/render/features.h"
#include "server/render/layout.h"
#include "server/render/paged_array.h"

namespace kiln::render {

// Its values have been checked. The scene gives it the indices in `values`.
struct Light {
  DeviceLight values;
  TextureMap map;
};

// What a scene holds at one moment, by index, as kernels read it. Whoever holds this keeps all that
// it names alive.
class Snapshot {
 public:
  // The tables are by index, with a default value in a free slot. `shapes` are the instances'.
  Snapshot(PagedArray<DeviceInstance> instances, const std::vector<Shape>& shapes,
           std::vector<std::shared_ptr<const Mesh>> meshes,
           const std::vector<std::shared_ptr<const Material>>& materials,
           const std::vector<Light>& lights);

  const PagedArray<DeviceInstance>& instances() const { return instances_; }
  const std::vector<std::shared_ptr<const Mesh>>& meshes() const { return meshes_; }
  const std::vector<DeviceMaterial>& materials() const { return materials_; }
  // If the scene's own light nothing, built-in ones follow them.
  const std::vector<DeviceLight>& lights() const { return lights_; }
  // Those of each material, and then those of skies.
  const std::vector<backends::TextureDescriptor>& textures() const { return textures_; }

  Features features() const { return features_; }
  uint32_t shadow_casters() const { return shadow_casters_; }

 private:
  void AddMaterial(const Material& material);
  void AddLight(const Light& light);
  void AddTexture(const TextureMap& map);

  PagedArray<DeviceInstance> instances_;
  std::vector<std::shared_ptr<const Mesh>> meshes_;
  std::vector<DeviceMaterial> materials_;
  std::vector<DeviceLight> lights_;
  std::vector<backends::TextureDescriptor> textures_;
  std::vector<std::shared_ptr<const void>> texture_keepers_;
  Features features_;
  uint32_t shadow_casters_ = 0;
};

}  // namespace kiln::render
