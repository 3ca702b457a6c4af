// What a sensor of any kind is made with.

#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>

#include "server/render/features.h"
#include "server/render/layout.h"
#include "server/runtime/memory/buffer.h"

namespace kiln::render {

// A picture that a sensor can draw.
struct OutputKind {
  std::string_view name;
  Feature feature;
  std::string_view dtype;
  uint32_t channels;  // Of a colour, without alpha.
  // The four bytes that it repeats where nothing is hit.
  uint32_t miss_pattern = 0;
};

inline constexpr auto kOutputKinds = std::to_array<OutputKind>({
    {"color", Feature::kColor, "uint8", 3},
    {"albedo", Feature::kAlbedo, "uint8", 3},
    {"depth", Feature::kDepth, "float32", 1},
    {"range", Feature::kRange, "float32", 1},
    {"points", Feature::kPoints, "float32", 3},
    {"intensity", Feature::kIntensity, "float32", 1},
    {"normal", Feature::kNormal, "float32", 3},
    {"instance", Feature::kInstance, "int32", 1, kNoIndex},
    {"label", Feature::kLabel, "int32", 1, kNoIndex},
});

// How a sensor's rays lie. The footprints of the first two are of pixels, and the last's of angles.
enum class Projection : uint8_t { kPerspective, kOrthographic, kSpherical };

// Its values have been checked.
struct SensorSettings {
  std::string name;  // Such as "camera 'wrist'".
  // Those of the outputs and of the sensor, but for the ones that a plan chooses.
  Features features;
  Projection projection = Projection::kPerspective;
  glm::uvec2 size = {};
  float near = 0;
  float far = 0;
  int32_t body = kNoBody;
  glm::vec3 noise_stddev = {};
  float dropout = 0;
  uint64_t seed = 0;
  uint32_t first_world = 0;
  uint32_t supersampling = 1;
  bool shows_shadows = false;
  float sweep_seconds = 0;
  // How far from the sensor a ray may start.
  float longest_origin = 0;
  // Of a classic camera: the columns of its buffers.
  uint32_t classic_lights = 0;
  uint32_t classic_geoms = 0;
  // By their names in the kernels, such as "outputs.depth".
  std::map<std::string, runtime::SharedBuffer> buffers;
};

}  // namespace kiln::render
