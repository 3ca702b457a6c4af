#pragma once

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "client/cpp/material.h"
#include "client/cpp/scene_part.h"
#include "client/cpp/space.h"
#include "kiln/v1/scene.pb.h"

namespace kiln {

enum class LightKind : uint8_t {
  kDirectional = v1::Light::KIND_DIRECTIONAL,
  kPoint = v1::Light::KIND_POINT,
  kSpot = v1::Light::KIND_SPOT,
  // From all around.
  kAmbient = v1::Light::KIND_AMBIENT,
  // Directional, along each camera's axis.
  kHeadlight = v1::Light::KIND_HEADLIGHT,
  // What rays that hit nothing see. It lights nothing, and the one with the highest index counts.
  kSky = v1::Light::KIND_SKY,
};

// A white matt surface that faces a light shows its colour.
struct LightOptions {
  LightKind kind = LightKind::kDirectional;
  // It may exceed 1.
  Vec3 color = {1, 1, 1};
  // Of its highlights; `color` if absent.
  std::optional<Vec3> specular_color;
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  // On the body.
  Vec3 position = {0, 0, 0};
  Vec3 direction = {0, 0, -1};
  // At a distance d, a point or spot light is divided by a + b d + c d^2.
  Vec3 attenuation = {0, 0, 1};
  // A spot light fades between these angles from its axis. It is also multiplied by the angle's
  // cosine to the power of `exponent`.
  float inner_degrees = 0;
  float outer_degrees = 45;
  float exponent = 0;
  // The share of a directional, point or spot light that shadows take away, from 0 to 1.
  float shadow = 0;
  // Of a sky, times `color`: a panorama, or an array of a cube's six faces. See kiln.v1.Light.
  std::optional<TextureMap> map;
};

// An element of Scene::lights().
struct LightParameters {
  Vec3 position = {0, 0, 0};
  Vec3 direction = {0, 0, -1};
  Vec3 color = {1, 1, 1};
  Vec3 specular_color = {1, 1, 1};
  Vec3 attenuation = {0, 0, 1};
  float inner_degrees = 0;
  float outer_degrees = 45;
  float exponent = 0;
  float shadow = 0;
  float unused = 0;
};
static_assert(sizeof(LightParameters) == 20 * sizeof(float));

// A light in every world of a scene. Its index is its place in Scene::lights().
class Light : public ScenePart {
 public:
  using ScenePart::ScenePart;

  absl::Status Remove() const;
};

}  // namespace kiln
