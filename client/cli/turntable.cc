#include "client/cli/turntable.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace kiln::cli {
namespace {

constexpr double kDegree = std::numbers::pi / 180;
constexpr float kFovYDegrees = 30;
constexpr double kElevation = 25 * kDegree;
constexpr double kGoldenAngle = 2 * std::numbers::pi * (2 - std::numbers::phi);

// Aims `camera` so that a ball of `radius` at the origin touches two sides of the picture.
void FrameBall(double radius, CameraOptions& camera) {
  const double narrowing = std::min(1.0, static_cast<double>(camera.width) / camera.height);
  const double half_angle = std::atan(narrowing * std::tan(kFovYDegrees / 2 * kDegree));
  const double distance = radius / std::sin(half_angle);
  camera.fov_y_degrees = kFovYDegrees;
  camera.position = {0, static_cast<float>(-distance * std::cos(kElevation)),
                     static_cast<float>(distance * std::sin(kElevation))};
  const double tilt = (90 * kDegree) - kElevation;
  camera.quat_wxyz = {static_cast<float>(std::cos(tilt / 2)),
                      static_cast<float>(std::sin(tilt / 2)), 0, 0};
  camera.near = (distance - radius) / 2;
  camera.far = (distance + radius) * 2;
}

}  // namespace

absl::StatusOr<Turntable> Turntable::Create(const Session& session, const Model& model,
                                            uint32_t worlds, CameraOptions camera) {
  const auto& [min, max] = model.bounds();
  const double radius = std::hypot(max[0] - min[0], max[1] - min[1], max[2] - min[2]) / 2;
  if (radius == 0) return InvalidArgument("the model has no size: its vertices are all one point");
  FrameBall(radius, camera);

  uint32_t instances = 0;
  for (const ModelNode& node : model.nodes()) instances += node.meshes.size();
  KILN_ASSIGN_OR_RETURN(
      Scene scene,
      session.CreateScene({.worlds = worlds, .bodies = 1, .max_instances = instances}));
  ModelOptions centred = {.body = 0, .label_per_part = true};
  for (size_t axis = 0; axis < 3; ++axis) {
    centred.position[axis] = -std::midpoint(min[axis], max[axis]);
  }
  KILN_RETURN_IF_ERROR(AddModel(scene, model, centred).status());
  KILN_ASSIGN_OR_RETURN(Camera added, scene.AddCamera(camera));
  return Turntable(std::move(scene), std::move(added));
}

absl::StatusOr<Frame> Turntable::Render(uint64_t first_view) const {
  std::vector<Pose> poses(scene_.worlds());
  for (uint64_t view = first_view; Pose& pose : poses) {
    const double half_angle = static_cast<double>(view++) * kGoldenAngle / 2;
    pose.quat_wxyz = {static_cast<float>(std::cos(half_angle)), 0, 0,
                      static_cast<float>(std::sin(half_angle))};
  }
  KILN_RETURN_IF_ERROR(scene_.poses().Write(poses));
  return camera_.Render({.timed = true});
}

}  // namespace kiln::cli
