#include "server/worker/render_checks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include <absl/strings/str_join.h>
#include <glm/gtc/quaternion.hpp>

#include "base/text.h"

namespace kiln::worker {
namespace {

using Floats = google::protobuf::RepeatedField<float>;

constexpr uint32_t kMaxWorlds = 1U << 24;
constexpr uint32_t kMaxBodies = 1U << 20;
constexpr uint32_t kMaxPoses = 1U << 26;
constexpr uint32_t kDefaultMaxInstances = 4096;
constexpr uint32_t kMaxInstances = 1U << 20;
constexpr uint32_t kMaxSide = 16384;

constexpr float kDefaultFovYDegrees = 60;
constexpr float kDefaultNear = 0.01F;
constexpr glm::vec3 kDefaultColor(0.7F);

// Within these, the kernels' products and reciprocals stay finite.
struct Interval {
  float least;
  float most;
};
constexpr Interval kCoordinates = {-1e12F, 1e12F};
constexpr Interval kExtents = {0, 1e12F};
constexpr Interval kPositive = {1e-12F, 1e12F};

absl::Status CheckCount(std::string_view name, uint64_t value, uint64_t least, uint64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument("{} is {}, and must be from {} to {}", name, value, least, most);
}

absl::StatusOr<float> CheckNumber(std::string_view name, float value, Interval interval) {
  if (value >= interval.least && value <= interval.most) return value;
  return InvalidArgument("{} is {}, and must be from {} to {}", name, value, interval.least,
                         interval.most);
}

// Without a `fallback`, the values must be given.
template <int kCount>
absl::StatusOr<glm::vec<kCount, float>> CheckVector(
    std::string_view name, const Floats& values, Interval interval,
    std::optional<glm::vec<kCount, float>> fallback = std::nullopt) {
  if (values.empty() && fallback) return *fallback;
  if (values.size() != kCount) {
    return InvalidArgument("{} takes {} numbers, not {}", name, kCount, values.size());
  }
  glm::vec<kCount, float> vector;
  for (int i = 0; i < kCount; ++i) {
    KILN_ASSIGN_OR_RETURN(vector[i], CheckNumber(Format("{}[{}]", name, i), values[i], interval));
  }
  return vector;
}

// `Message` has a body, a position and a quaternion.
template <typename Message>
absl::Status CheckMount(const Message& message, const render::Scene& scene, int32_t& body,
                        render::Pose& pose) {
  if (message.has_body() && message.body() >= scene.options().bodies) {
    return InvalidArgument("body is {}, but {} has {} bodies", message.body(), scene.options().name,
                           scene.options().bodies);
  }
  body = message.has_body() ? static_cast<int32_t>(message.body()) : render::kNoBody;
  KILN_ASSIGN_OR_RETURN(pose.position,
                        CheckVector<3>("position", message.position(), kCoordinates, glm::vec3(0)));
  KILN_ASSIGN_OR_RETURN(const glm::dvec4 quat, CheckVector<4>("quat_wxyz", message.quat_wxyz(),
                                                              kCoordinates, glm::vec4(1, 0, 0, 0)));
  if (quat == glm::dvec4(0)) return InvalidArgument("quat_wxyz is zero, which is no rotation");
  const glm::vec4 unit = glm::normalize(quat);
  pose.quat_wxyz = {unit[0], unit[1], unit[2], unit[3]};
  return absl::OkStatus();
}

absl::Status CheckShape(const v1::Instance& message, const Resolver& objects,
                        render::Instance& instance) {
  if (message.has_plane()) {
    const glm::vec2 endless(std::numeric_limits<float>::infinity());
    KILN_ASSIGN_OR_RETURN(
        const glm::vec2 half_extents,
        CheckVector<2>("half_extents", message.plane().half_extents(), kExtents, endless));
    instance.shape = render::Shape::kPlane;
    instance.half_extents = glm::vec3(half_extents, 0);
  } else if (message.has_box()) {
    instance.shape = render::Shape::kBox;
    KILN_ASSIGN_OR_RETURN(instance.half_extents,
                          CheckVector<3>("half_extents", message.box().half_extents(), kExtents));
  } else if (message.has_mesh()) {
    instance.shape = render::Shape::kMesh;
    KILN_ASSIGN_OR_RETURN(instance.mesh, objects.Find<const render::Mesh>(message.mesh()));
  } else {
    return InvalidArgument("an instance needs a plane, a box or a mesh");
  }
  return absl::OkStatus();
}

absl::Status CheckLens(const v1::CreateCameraRequest& request, render::CameraSettings& camera) {
  KILN_RETURN_IF_ERROR(CheckCount("width", request.width(), 1, kMaxSide));
  KILN_RETURN_IF_ERROR(CheckCount("height", request.height(), 1, kMaxSide));
  camera.size = {request.width(), request.height()};
  if (request.has_intrinsics()) {
    const v1::Intrinsics& intrinsics = request.intrinsics();
    KILN_ASSIGN_OR_RETURN(camera.focal_length.x, CheckNumber("fx", intrinsics.fx(), kPositive));
    KILN_ASSIGN_OR_RETURN(camera.focal_length.y, CheckNumber("fy", intrinsics.fy(), kPositive));
    KILN_ASSIGN_OR_RETURN(camera.principal_point.x,
                          CheckNumber("cx", intrinsics.cx(), kCoordinates));
    KILN_ASSIGN_OR_RETURN(camera.principal_point.y,
                          CheckNumber("cy", intrinsics.cy(), kCoordinates));
  } else {
    const float wanted =
        request.has_fov_y_degrees() ? request.fov_y_degrees() : kDefaultFovYDegrees;
    KILN_ASSIGN_OR_RETURN(const double degrees,
                          CheckNumber("fov_y_degrees", wanted, {0.001F, 179}));
    camera.focal_length = glm::dvec2(request.height() / (2 * std::tan(glm::radians(degrees) / 2)));
    camera.principal_point = glm::vec2(camera.size - 1U) / 2.0F;
  }
  KILN_ASSIGN_OR_RETURN(
      camera.near,
      CheckNumber("near", request.has_near() ? request.near() : kDefaultNear, kPositive));
  const float far = request.has_far() ? std::min(request.far(), kPositive.most) : kPositive.most;
  KILN_ASSIGN_OR_RETURN(camera.far, CheckNumber("far", far, {camera.near, kPositive.most}));
  return absl::OkStatus();
}

absl::Status CheckLookAt(const v1::CreateCameraRequest& request, render::Pose& pose) {
  if (request.look_at().empty()) return absl::OkStatus();
  if (!request.quat_wxyz().empty()) return InvalidArgument("give look_at or quat_wxyz, not both");
  KILN_ASSIGN_OR_RETURN(const glm::dvec3 target,
                        CheckVector<3>("look_at", request.look_at(), kCoordinates));
  const glm::dvec3 forward = target - glm::dvec3(pose.position);
  if (forward == glm::dvec3(0)) return InvalidArgument("look_at is the camera's own position");
  // Straight up or down, Z cannot be the top of the picture, so Y is.
  const glm::dvec3 up =
      forward.x == 0 && forward.y == 0 ? glm::dvec3(0, 1, 0) : glm::dvec3(0, 0, 1);
  const glm::dvec3 back = -glm::normalize(forward);
  const glm::dvec3 right = glm::normalize(glm::cross(up, back));
  const glm::quat quat = glm::quat_cast(glm::dmat3(right, glm::cross(back, right), back));
  pose.quat_wxyz = {quat.w, quat.x, quat.y, quat.z};
  return absl::OkStatus();
}

absl::Status CheckOutputs(const v1::CreateCameraRequest& request, render::CameraSettings& camera) {
  using render::kOutputKinds;
  using render::OutputKind;
  for (const std::string& name : request.outputs()) {
    const auto* kind = std::ranges::find(kOutputKinds, name, &OutputKind::name);
    if (kind == kOutputKinds.end()) {
      const auto name_of = [](std::string* out, const OutputKind& known) { *out += known.name; };
      return InvalidArgument("there is no output {}; there are: {}", Quoted(name),
                             absl::StrJoin(kOutputKinds, ", ", name_of));
    }
    if (std::ranges::contains(camera.outputs, name, &OutputKind::name)) {
      return InvalidArgument("output {} is named twice", Quoted(name));
    }
    camera.outputs.push_back(*kind);
  }
  if (camera.outputs.empty()) camera.outputs = {kOutputKinds.front()};
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<render::Scene::Options> CheckScene(const v1::CreateSceneRequest& request) {
  render::Scene::Options scene = {.name = ObjectName("scene", request.label()),
                                  .worlds = request.worlds(),
                                  .bodies = request.bodies(),
                                  .max_instances = request.has_max_instances()
                                                       ? request.max_instances()
                                                       : kDefaultMaxInstances};
  absl::Status status = CheckCount("worlds", scene.worlds, 1, kMaxWorlds);
  status.Update(CheckCount("bodies", scene.bodies, 0, kMaxBodies));
  status.Update(CheckCount("worlds x bodies", uint64_t{scene.worlds} * scene.bodies, 0, kMaxPoses));
  status.Update(CheckCount("max_instances", scene.max_instances, 1, kMaxInstances));
  if (!status.ok()) return InContext(scene.name, status);
  return scene;
}

absl::StatusOr<render::Instance> CheckInstance(const v1::Instance& message,
                                               const render::Scene& scene,
                                               const Resolver& objects) {
  render::Instance instance = {.label = message.label()};
  KILN_RETURN_IF_ERROR(CheckShape(message, objects, instance));
  KILN_RETURN_IF_ERROR(CheckMount(message, scene, instance.body, instance.on_body));
  KILN_ASSIGN_OR_RETURN(instance.color,
                        CheckVector<3>("color", message.color(), {0, 1}, kDefaultColor));
  KILN_ASSIGN_OR_RETURN(instance.scale,
                        CheckVector<3>("scale", message.scale(), kCoordinates, glm::vec3(1)));
  for (int i = 0; i < 3; ++i) {
    KILN_RETURN_IF_ERROR(
        CheckNumber(Format("the magnitude of scale[{}]", i), std::abs(instance.scale[i]), kPositive)
            .status());
  }
  return instance;
}

absl::StatusOr<render::CameraSettings> CheckCamera(const v1::CreateCameraRequest& request,
                                                   const render::Scene& scene) {
  render::CameraSettings camera = {.name = ObjectName("camera", request.label())};
  absl::Status status = CheckLens(request, camera);
  status.Update(CheckMount(request, scene, camera.body, camera.on_body));
  status.Update(CheckLookAt(request, camera.on_body));
  status.Update(CheckOutputs(request, camera));
  if (!status.ok()) return InContext(camera.name, status);
  return camera;
}

}  // namespace kiln::worker
