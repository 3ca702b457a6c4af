// What glTF, USD and MTL add to a metallic-roughness surface. Kiln's has one colour, one white
// highlight and an opacity, so these are flattened into those.

#pragma once

#include <optional>

#include <glm/vec3.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/material_data.h"
#include "client/import/formats/layers/derived_images.h"
#include "client/import/formats/layers/signal.h"

namespace kiln {

// They mean what glTF's extensions of these names do. The defaults change nothing.
struct Layers {
  // In place of the material's own.
  std::optional<Signal> roughness;
  // 0 makes `specular_color` the whole reflectance, as in the specular-glossiness workflow.
  float ior = 1.5;
  Signal specular;
  Signal specular_color;
  Signal anisotropy = Uniform(0);
  Signal clearcoat = Uniform(0);
  Signal clearcoat_roughness = Uniform(0);
  Signal sheen_color = Uniform(0);
  Signal sheen_roughness = Uniform(0);
  // The share of the diffuse light that takes `subsurface_color`.
  Signal subsurface = Uniform(0);
  Signal subsurface_color;
  Signal transmission = Uniform(0);
  // It tints what passes.
  Signal attenuation_color;
};

// Makes `material`, which is metallic-roughness, and its base `color` the nearest that Kiln draws.
// Each layer whose look that does not keep is a warning.
absl::Status Flatten(const Layers& layers, glm::vec3& color, MaterialData& material,
                     DerivedImages& images, LoadContext& context);

// Warns if a highlight of this colour is far from white.
void WarnOfTint(const glm::vec3& highlight, LoadContext& context);

}  // namespace kiln
