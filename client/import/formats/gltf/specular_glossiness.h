// KHR_materials_pbrSpecularGlossiness, restated as metallic-roughness.

#pragma once

#include <array>

#include <glm/vec3.hpp>

#include "client/import/data/material_data.h"

namespace kiln::gltf {

struct SpecularGlossiness {
  glm::dvec3 diffuse;
  glm::dvec3 specular;
  double glossiness;
  // Either may be absent. If both are there, they take their UVs alike.
  std::optional<MapData> diffuse_map;
  std::optional<MapData> specular_glossiness_map;
};

// How many pixels each of the two images has that ToMetallicRoughness would make; 0 if it needs
// none.
uint64_t PixelsToConvert(const SpecularGlossiness& source);

// Sets the material's metallic and roughness, their map and the base colour's. Returns the base
// colour.
std::array<float, 3> ToMetallicRoughness(const SpecularGlossiness& source, MaterialData& material);

}  // namespace kiln::gltf
