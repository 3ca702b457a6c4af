#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

namespace kiln::render {

// Something that a frame may have to do, and that costs nothing in a kernel compiled without it.
// kernels/render/features.slang has the same list.
enum class Feature : uint8_t {
  // The outputs.
  kColor,
  kAlbedo,
  kDepth,
  kRange,
  kNormal,
  kInstance,
  kLabel,
  kPoints,
  kIntensity,

  // Of the sensor.
  kLidar,
  kOrthographic,
  kRadialTangential,
  kFisheye,
  kFourChannels,
  kSrgb,
  kSupersampling,
  kMipmaps,
  kCullBackfaces,
  kNoise,
  kSweep,
  kRayOrigins,
  kFlatTiles,  // The picture is lower than a tile.
  kRasterizing,

  // Of the instances.
  kPlanes,
  kBoxes,
  kEllipsoids,
  kCapsules,
  kCylinders,
  kMeshes,
  kVertexNormals,
  kVertexColors,

  // Of the materials.
  kMaterials,
  kMaterialsByWorld,  // The scene has `material_parameters`.
  kMetallicRoughness,
  kBlinnPhong,
  kUnlit,
  kColorMaps,
  kDetailMaps,  // All but those of the base colour.
  kCutOuts,
  kBlending,

  // Of the lights.
  kLocalLights,
  kShadows,
  kSkyMap,
};

class Features {
 public:
  constexpr Features() = default;
  constexpr Features(std::initializer_list<Feature> features) {
    for (const Feature feature : features) Add(feature);
  }

  constexpr uint64_t bits() const { return bits_; }
  constexpr bool Has(Feature feature) const { return HasAny({feature}); }
  constexpr bool HasAny(Features others) const { return (bits_ & others.bits_) != 0; }

  constexpr void Add(Feature feature, bool applies = true) {
    bits_ |= static_cast<uint64_t>(applies) << std::to_underlying(feature);
  }
  constexpr void Add(Features others) { bits_ |= others.bits_; }
  constexpr void Remove(Features others) { bits_ &= ~others.bits_; }

  bool operator==(const Features&) const = default;

 private:
  uint64_t bits_ = 0;
};

}  // namespace kiln::render
