#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/buffer.h"
#include "client/cpp/sensor.h"
#include "client/cpp/space.h"

namespace kiln {

struct RayQueriesOptions {
  // Of one world's rays: {rays}, or {rows, columns}. They are fastest where neighbours are alike.
  std::vector<uint32_t> shape;
  // The frame that the rays are in; by default the world's.
  std::optional<uint32_t> body;
  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
  // It sees what lies between these two ranges: from each ray's origin on, if they are absent.
  std::optional<float> near;
  std::optional<float> far;
  // The rest are as in LidarOptions.
  std::vector<std::string> outputs = {"range"};
  bool cull_backfaces = false;
  bool ignore_body = false;
  std::vector<uint32_t> ignore_bodies;
  std::vector<uint32_t> ignore_labels;
  std::optional<RangeNoise> noise;
  std::string label;
};

// A sensor that reads its rays from buffers, anew for each frame. A ray hits nothing if its
// direction is 0, if either vector is not finite, or if its origin has a coordinate beyond 1e12.
class RayQueries : public Sensor {
 public:
  using Sensor::Sensor;

  // Vec3 [worlds, shape...], at first 0. A direction may have any length.
  const Buffer& origins() const { return *FindSetting("origins"); }
  const Buffer& directions() const { return *FindSetting("directions"); }
};

}  // namespace kiln
