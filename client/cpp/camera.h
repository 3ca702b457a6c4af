#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/sensor.h"
#include "client/cpp/space.h"
#include "proto/enums.h"

namespace kiln {

// In pixels, as in OpenCV: the first pixel's centre is at 0, 0.
struct Intrinsics {
  float fx = 0;
  float fy = 0;
  float cx = 0;
  float cy = 0;
};

// Has a camera draw as MuJoCo's OpenGL renderer does. Each frame reads these buffers, which have a
// row for each world, or one for all. See docs/classic.md.
struct ClassicLook {
  // ClassicSettings [worlds or 1].
  Buffer settings;
  // ClassicLight [worlds or 1, light_count], beside the scene's own.
  std::optional<Buffer> lights;
  uint32_t light_count = 0;
  // ClassicGeom [worlds or 1, geom_count], which are drawn after the scene's instances.
  std::optional<Buffer> geoms;
  uint32_t geom_count = 0;
};

// A camera looks along its -Z with +Y up, and row 0 is the top.
struct CameraOptions {
  uint32_t width = 0;
  uint32_t height = 0;
  // At most one of these three; 60 degrees if none, or for an orthographic camera 1 metre.
  std::optional<float> fov_y_degrees;
  std::optional<Intrinsics> intrinsics;
  std::optional<float> height_metres;
  // If absent, a pinhole; or radial-tangential, if there is a distortion.
  std::optional<Lens> lens;
  // Those that are left out are 0.
  std::vector<float> distortion;
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  // Its pose on the body. Give at most one of `look_at`, which keeps Z up, and `quat_wxyz`.
  Vec3 position = {0, 0, 0};
  std::optional<Vec3> look_at;
  std::optional<QuatWxyz> quat_wxyz;
  // It sees what lies between these two depths: from 0.01 m on, if they are absent.
  std::optional<float> near;
  std::optional<float> far;
  // Each is [worlds, height, width], and then:
  //   color, albedo    uint8 [channels]
  //   depth, range     float32: along the axis and along the ray; 0 where nothing is hit
  //   normal           float32 [3]: in the world's axes, facing the camera
  //   instance, label  int32: -1 where nothing is hit
  std::vector<std::string> outputs = {"color"};
  // 3; or 4, with an alpha of 255.
  uint32_t channels = 3;
  // If absent, sRGB; or for a classic camera, linear.
  std::optional<Encoding> encoding;
  // `color` is the mean of this many rays squared. The other outputs come from the pixel's centre.
  uint32_t supersampling = 1;
  // Whether a texture's level follows the ray's footprint, or is its first.
  bool mipmaps = true;
  // Whether `color` shows the shadows that lights cast.
  bool shadows = true;
  bool cull_backfaces = false;
  // It does not see the instances on its own body, which still cast shadows.
  bool ignore_body = false;
  // Nor those on these bodies, nor those with these labels.
  std::vector<uint32_t> ignore_bodies;
  std::vector<uint32_t> ignore_labels;
  std::optional<RangeNoise> noise;
  std::string label;
  std::optional<ClassicLook> classic;
};

class Camera : public Sensor {
 public:
  using Sensor::Sensor;

  // Intrinsics [worlds].
  const Buffer& intrinsics() const { return *FindSetting("intrinsics"); }
  // float [worlds, 8], of which a fisheye reads four. Only a camera that was given one of those two
  // lenses, or a distortion that is not 0, has it.
  absl::StatusOr<Buffer> distortion() const;
};

}  // namespace kiln
