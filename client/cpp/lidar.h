#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/status.h"
#include "client/cpp/sensor.h"
#include "client/cpp/space.h"

namespace kiln {

// A row for each beam. The columns fire one after another, anticlockwise from above unless the
// azimuths fall.
struct SpinningPattern {
  std::vector<float> elevations_degrees;
  uint32_t columns = 0;
  // Column c is at first + (end - first) c / columns from X; `end` is first + 360 if absent.
  float first_azimuth_degrees = 0;
  std::optional<float> end_azimuth_degrees;
};

// Any rays, which the lidar copies. They are fastest where neighbours in the table point alike.
struct RayTable {
  // Of any length but 0.
  std::span<const Vec3> directions;
  // Empty if all start at the lidar's origin.
  std::span<const Vec3> origins;
  // As fractions of the sweep from 0 to 1; empty if all fire at its start.
  std::span<const float> times;
  // Unless this is 0, the outputs are [worlds, rows, columns], and else [worlds, rays].
  uint32_t rows = 0;
};

// A lidar's X is forward and its Z up.
struct LidarOptions {
  std::variant<SpinningPattern, RayTable> pattern;
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
  // It sees what lies between these two ranges: from 0.01 m on, if they are absent.
  std::optional<float> near;
  std::optional<float> far;
  // A camera's `range`, `normal`, `instance` and `label`; and these, which are 0 for a miss:
  //   points     float32 [3]: in the lidar's frame at its ray's time
  //   intensity  float32: the albedo's mean times the cosine of incidence
  std::vector<std::string> outputs = {"range"};
  // Unless this is 0, the lidar moves at its velocities() during a sweep, from its pose in the
  // scene. The scene itself stands still.
  float sweep_seconds = 0;
  bool cull_backfaces = false;
  // It does not see the instances on its own body.
  bool ignore_body = false;
  // Nor those on these bodies, nor those with these labels.
  std::vector<uint32_t> ignore_bodies;
  std::vector<uint32_t> ignore_labels;
  std::optional<RangeNoise> noise;
  std::string label;
};

// In the world's axes.
struct Velocity {
  Vec3 metres_per_second = {0, 0, 0};
  Vec3 radians_per_second = {0, 0, 0};
};

class Lidar : public Sensor {
 public:
  using Sensor::Sensor;

  // Velocity [worlds], at first 0. Only a lidar with `sweep_seconds` has them.
  absl::StatusOr<Buffer> velocities() const;
};

}  // namespace kiln
