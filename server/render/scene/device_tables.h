#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include "backends/launch_abi.h"
#include "server/render/features.h"
#include "server/render/layout.h"
#include "server/render/scene/assets.h"
#include "server/render/scene/paged_array.h"

namespace kiln::render {

// What frames need to know of a scene's instances, meshes and materials. It is kept up with each
// change and is quick to copy, so that no frame looks through them all. It keeps only deformable
// meshes alive.
class DeviceTables {
 public:
  // Each takes note that a slot has been filled with a thing, or else freed of it. The table now
  // has `size` slots.
  void Note(const DeviceInstance& instance, bool filled, uint32_t index, uint32_t size);
  void Note(const std::shared_ptr<const Mesh>& mesh, bool filled, uint32_t index, uint32_t size);
  void Note(const std::shared_ptr<const Material>& material, bool filled, uint32_t index,
            uint32_t size);

  // These three are by index, with a default value in a free slot. A mesh is as if it were rigid.
  const PagedArray<DeviceMesh>& meshes() const { return meshes_; }
  const PagedArray<DeviceMaterial>& materials() const { return materials_; }
  // kMapCount for each.
  const PagedArray<backends::TextureDescriptor>& maps() const { return maps_; }
  const std::map<uint32_t, std::shared_ptr<const Mesh>>& deformable_meshes() const {
    return deformable_meshes_;
  }

  uint32_t instance_count() const { return instance_count_; }
  // Of those, how many are DeviceInstance::is_fixed; and a number that rises when one comes or
  // goes.
  uint32_t fixed_count() const { return fixed_count_; }
  uint64_t fixed_version() const { return fixed_version_; }
  // How many bits it takes to name any face of any mesh, and of any that a fixed instance has.
  int face_bits() const { return MostOf(face_bits_); }
  int fixed_face_bits() const { return MostOf(fixed_face_bits_); }

  Features features() const;
  // Whether every material has AlphaMode::kOpaque.
  bool are_materials_opaque() const { return materials_with_alpha_ == 0; }

 private:
  // How many things need each number of bits.
  using BitCounts = std::array<uint32_t, 33>;

  static int MostOf(const BitCounts& counts);
  void Count(Features features, bool filled);

  PagedArray<DeviceMesh> meshes_;
  PagedArray<DeviceMaterial> materials_;
  PagedArray<backends::TextureDescriptor> maps_;
  std::map<uint32_t, std::shared_ptr<const Mesh>> deformable_meshes_;
  // How many things need each set of features.
  std::map<Features, uint32_t> uses_;
  uint32_t materials_with_alpha_ = 0;
  uint32_t instance_count_ = 0;
  uint32_t fixed_count_ = 0;
  uint64_t fixed_version_ = 1;
  BitCounts face_bits_ = {};
  BitCounts fixed_face_bits_ = {};
};

template <typename Element>
DeviceSpan SpanOf(const runtime::BufferSpan& span) {
  return {span.address(), span.size_bytes() / sizeof(Element)};
}

}  // namespace kiln::render
