#include "server/worker/render_api/scene_checks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <string_view>
#include <utility>

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "server/worker/render_api/value_checks.h"

namespace kiln::worker {
namespace {

using render::Shape;

// The most that the kernels can count, whatever the daemon's limits say.
constexpr uint64_t kMaxWorlds = 1U << 24;
constexpr uint64_t kMaxInstances = 1U << 23;
constexpr uint64_t kMaxBodies = 1U << 20;
constexpr uint64_t kMaxPoses = 1U << 26;

constexpr glm::vec3 kDefaultColor(0.7F);
constexpr float kEndless = std::numeric_limits<float>::infinity();

// Each gives a row of `scene.sizes`.
glm::vec3 CheckSize(const v1::Instance::Plane& plane, ValueChecker& check) {
  return {check.Vector<2>("half_extents", plane.half_extents(), {0, kEndless}, glm::vec2(kEndless)),
          0};
}
glm::vec3 CheckSize(const v1::Instance::Box& box, ValueChecker& check) {
  return check.Vector<3>("half_extents", box.half_extents(), kNotNegative);
}
glm::vec3 CheckSize(const v1::Instance::Sphere& sphere, ValueChecker& check) {
  return glm::vec3(check.Number("radius", sphere.radius(), kPositive));
}
glm::vec3 CheckSize(const v1::Instance::Ellipsoid& ellipsoid, ValueChecker& check) {
  return check.Vector<3>("radii", ellipsoid.radii(), kPositive);
}
glm::vec3 CheckSize(const v1::Instance::Rod& rod, ValueChecker& check) {
  const float radius = check.Number("radius", rod.radius(), kPositive);
  return {radius, radius, check.Number("half_length", rod.half_length(), kNotNegative)};
}

template <auto kField>
glm::vec3 SizeIn(const v1::Instance& message, ValueChecker& check) {
  return CheckSize((message.*kField)(), check);
}

struct ShapeKind {
  std::string_view name;
  v1::Instance::ShapeCase field;
  Shape shape;
  glm::vec3 (*size)(const v1::Instance&, ValueChecker&);
};

constexpr auto kExactShapes = std::to_array<ShapeKind>({
    {"a plane", v1::Instance::kPlane, Shape::kPlane, SizeIn<&v1::Instance::plane>},
    {"a box", v1::Instance::kBox, Shape::kBox, SizeIn<&v1::Instance::box>},
    {"a sphere", v1::Instance::kSphere, Shape::kEllipsoid, SizeIn<&v1::Instance::sphere>},
    {"an ellipsoid", v1::Instance::kEllipsoid, Shape::kEllipsoid, SizeIn<&v1::Instance::ellipsoid>},
    {"a capsule", v1::Instance::kCapsule, Shape::kCapsule, SizeIn<&v1::Instance::capsule>},
    {"a cylinder", v1::Instance::kCylinder, Shape::kCylinder, SizeIn<&v1::Instance::cylinder>},
    {"a cone", v1::Instance::kCone, Shape::kCone, SizeIn<&v1::Instance::cone>},
});

std::pair<Shape, glm::vec3> CheckShape(const v1::Instance& message, ValueChecker& check) {
  if (message.has_mesh()) return {Shape::kMesh, glm::vec3(1)};
  const auto* kind = std::ranges::find(kExactShapes, message.shape_case(), &ShapeKind::field);
  if (kind != kExactShapes.end()) return {kind->shape, kind->size(message, check)};
  const auto names = kExactShapes | std::views::transform(&ShapeKind::name);
  check.Fail(InvalidArgument("an instance needs {} or a mesh", absl::StrJoin(names, ", ")));
  return {};
}

}  // namespace

absl::Status CheckPoseColumns(const render::Scene::Options& scene, uint32_t bodies) {
  ValueChecker check;
  check.Count("worlds x bodies", uint64_t{scene.worlds} * bodies, 0, kMaxPoses);
  return check.status();
}

absl::StatusOr<render::Scene::Options> CheckScene(const v1::CreateSceneRequest& request,
                                                  const internal::Limits& limits) {
  ValueChecker check;
  render::Scene::Options scene = {.name = ObjectName("scene", request.label())};
  scene.worlds = check.Limited("worlds", request.worlds(),
                               std::min(limits.max_worlds(), kMaxWorlds), "--max-worlds");
  scene.bodies = check.Count("bodies", request.bodies(), 0, kMaxBodies);
  scene.defers_poses = request.defer_poses();
  if (!scene.defers_poses) check.Fail(CheckPoseColumns(scene, scene.bodies));
  scene.instance_limit = std::min(limits.max_instances(), kMaxInstances);
  if (request.has_max_instances()) {
    scene.max_instances = check.Limited("max_instances", request.max_instances(),
                                        scene.instance_limit, "--max-instances");
  }
  if (request.has_max_materials()) {
    scene.max_materials =
        check.Count("max_materials", request.max_materials(), 1, render::Scene::kMaxAssets);
  }
  if (request.has_max_lights()) {
    scene.max_lights =
        check.Count("max_lights", request.max_lights(), 1, render::Scene::kMaxLights);
  }
  return check.Finish(scene.name, scene);
}

absl::StatusOr<render::DeviceInstance> CheckInstance(const v1::Instance& message,
                                                     const render::Mesh* mesh,
                                                     const render::Scene::Options& scene) {
  ValueChecker check;
  render::DeviceInstance instance = {
      .label = message.label(),
      .casts_shadow = !message.has_casts_shadow() || message.casts_shadow() ? 1U : 0U};
  std::tie(instance.shape, instance.size) = CheckShape(message, check);
  instance.body = check.Body(message, scene);
  instance.on_body = check.Pose(message.position(), message.quat_wxyz());
  const bool has_own_color = message.material() != 0 || (mesh != nullptr && mesh->has_colors);
  instance.color = check.Vector<3>("color", message.color(), kFraction,
                                   has_own_color ? glm::vec3(1) : kDefaultColor);
  instance.scale = check.Vector<3>("scale", message.scale(), kCoordinates, glm::vec3(1));
  for (int i = 0; i < 3; ++i) {
    if (std::abs(instance.scale[i]) >= kPositive.least) continue;
    check.Number(Format("the magnitude of scale[{}]", i), std::abs(instance.scale[i]), kPositive);
  }
  return check.Finish("", instance);
}

}  // namespace kiln::worker
