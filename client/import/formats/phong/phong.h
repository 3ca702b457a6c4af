// Materials as OBJ, COLLADA and PLY describe them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/material_data.h"
#include "client/import/data/mesh_data.h"
#include "client/import/formats/layers/derived_images.h"
#include "client/import/formats/layers/layers.h"

namespace kiln {

// A map that the file names. Its image is null if that is absent or lost.
struct PhongMap {
  MapData data;
  // For a map of one number.
  ImageChannel channel = ImageChannel::kBrightness;
  bool inverted = false;
};

struct PhongMaterial {
  std::string name;
  bool unlit = false;
  std::optional<glm::vec3> diffuse;
  glm::vec3 emission{0};
  glm::vec3 specular{0};
  float shininess = 0;
  // Exporters disagree on whether 0 or 1 is opaque, so both count as that.
  float opacity = 1;
  float bump_scale = 1;
  // Any of these, or of their maps, makes it metallic-roughness. Only that has `layers`.
  std::optional<float> metallic;
  std::optional<float> roughness;
  Layers layers;
  // Whether that heeds `specular` and its map too. Half is then the usual strength, as in Blender.
  bool has_specular_level = false;

  std::optional<PhongMap> diffuse_map;
  std::optional<PhongMap> emission_map;
  std::optional<PhongMap> specular_map;
  std::optional<PhongMap> shininess_map;
  // It darkens ambient light, unless it only repeats `diffuse_map`.
  std::optional<PhongMap> ambient_map;
  std::optional<PhongMap> opacity_map;
  // Normals or heights: exporters use one statement for both.
  std::optional<PhongMap> bump_map;
  std::optional<PhongMap> metallic_map;
  std::optional<PhongMap> roughness_map;

  bool is_metallic_roughness() const {
    return metallic || roughness || metallic_map || roughness_map;
  }
};

// The transform for a map that is sampled at uv * scale + offset, where V points up the image.
UvTransform TiledUvs(const glm::vec2& scale, const glm::vec2& offset);

// What a PhongMaterial comes to.
struct PhongSurface {
  std::optional<Vec3> color;
  std::optional<uint32_t> material;
  bool has_maps = false;
  bool has_color_map = false;

  // A texture replaces the mesh's vertex colours, since scanners write its colours there too.
  void Paint(MeshData& mesh) const;
};

class PhongConverter {
 public:
  // Adds to `materials`. Both must outlive it.
  PhongConverter(std::vector<MaterialData>& materials, LoadContext& context)
      : materials_(materials), context_(context), images_(context) {}

  absl::StatusOr<PhongSurface> Convert(const PhongMaterial& source);

 private:
  absl::Status ConvertOpacity(const PhongMaterial& source, MaterialData& material);
  absl::Status ConvertDetail(const PhongMaterial& source, MaterialData& material);
  absl::Status ConvertHighlight(const PhongMaterial& source, MaterialData& material);
  absl::Status ConvertMetallicRoughness(const PhongMaterial& source, std::optional<Vec3>& color,
                                        MaterialData& material);
  // Puts `from` into one channel of `into`, which starts as white if it is absent.
  absl::Status Merge(const PhongMap& from, std::optional<MapData>& into, ImageChannel channel);

  std::vector<MaterialData>& materials_;
  LoadContext& context_;
  DerivedImages images_;
};

}  // namespace kiln
