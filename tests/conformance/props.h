// Scenes, cameras and comparisons that the renderer's tests share.

#pragma once

#include <cstdint>
#include <limits>
#include <source_location>
#include <string>
#include <vector>

#include <glm/glm.hpp>

#include "tests/conformance/harness.h"
#include "tests/reference/scene_data.h"

namespace kiln::testing {

using Bytes = std::vector<uint8_t>;
using Floats = std::vector<float>;
using Labels = std::vector<int32_t>;
// What formulas work in.
using Point = glm::dvec3;

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Tests ask for all of them, so that they share kernels.
inline const std::vector<std::string> kCameraOutputs = {"color",  "albedo",   "depth", "range",
                                                        "normal", "instance", "label"};
inline const std::vector<std::string> kLidarOutputs = {"range",  "points",   "intensity",
                                                       "normal", "instance", "label"};

inline Point ToPoint(const Vec3& vector) { return {vector[0], vector[1], vector[2]}; }
inline Vec3 ToVec3(const glm::vec3& point) { return {point.x, point.y, point.z}; }

// A closed surface that faces outwards, whose radius is 1 give or take `bumps`.
MeshData Globe(uint32_t rings, float bumps);
// Shapes of every kind and scale on moving bodies, all around a moving camera. Their labels count
// from 100.
SceneData Clutter(uint32_t worlds, int32_t instances, float largest);
// A triangle about the origin, which faces up.
Mesh Tile(const Session& session);
// Row by row, and not filtered.
TextureMap Texels(const Session& session, uint32_t width, const std::vector<Vec4>& texels);

// Worlds that are alike, and use every feature at once.
struct Showroom {
  Showroom(const Session& session, uint32_t worlds);

  // Every buffer through which they can differ.
  std::vector<Array> WorldArrays() const;
  // The bytes of all that both sensors draw, by world.
  std::vector<Bytes> Draw() const;

  Scene scene;
  Buffer cloth;
  Camera camera;
  Lidar lidar;
};

// An orthographic camera with linear colours, which looks down from 10 m.
CameraOptions Overhead(uint32_t width, uint32_t height, float height_metres);
// Where its rays meet the ground.
std::vector<Point> PixelCentres(const CameraOptions& overhead);
// One pixel of a pinhole, in the same place.
Camera Probe(const Scene& scene);

// All of a camera's outputs.
struct Shot {
  Bytes color;
  Bytes albedo;
  Floats depth;
  Floats range;
  std::vector<Vec3> normal;
  Labels instance;
  Labels label;
};

Shot Shoot(const Camera& camera);
Shot Shoot(const Scene& scene, CameraOptions options);
Labels Seen(const Sensor& sensor);

// These report the first value that is wrong.
void CheckNear(const Floats& actual, const Floats& expected, double tolerance,
               std::source_location caller = std::source_location::current());
void CheckNear(const std::vector<Vec3>& actual, const std::vector<Point>& expected,
               double tolerance, std::source_location caller = std::source_location::current());
// Linear RGB, to within one level of 255.
void CheckColors(const Bytes& actual, const std::vector<Point>& expected,
                 std::source_location caller = std::source_location::current());
// On 99.9% of the rays, of which at least a quarter must hit.
void CheckAgrees(const Pictures& actual, const Pictures& reference);

}  // namespace kiln::testing
