// Cameras, as a kind of sensor.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <glm/gtc/quaternion.hpp>

#include "base/text.h"
#include "server/worker/render_api/classic_look.h"
#include "server/worker/render_api/sensor_kinds.h"

namespace kiln::worker {
namespace {

using render::Feature;
using render::SensorSettings;
using CameraRequest = v1::CreateCameraRequest;

constexpr uint32_t kMaxSupersampling = 4;
constexpr float kDefaultFovYDegrees = 60;

// Returns the coefficients of its distortion, or none.
std::vector<float> CheckLens(const CameraRequest& request, SensorSettings& camera,
                             ValueChecker& check) {
  CameraRequest::Lens lens = request.lens();
  if (!CameraRequest::Lens_IsValid(lens))
    check.Fail(InvalidArgument("{} is no lens", std::to_underlying(lens)));
  if (lens == CameraRequest::LENS_UNSPECIFIED && !request.distortion().empty()) {
    lens = CameraRequest::LENS_RADIAL_TANGENTIAL;
  }
  const size_t terms = lens == CameraRequest::LENS_RADIAL_TANGENTIAL ? 8
                       : lens == CameraRequest::LENS_FISHEYE         ? 4
                                                                     : 0;
  std::vector<float> distortion(8);
  check.Leading("this lens's distortion", request.distortion(), kCoordinates,
                std::span(distortion).first(terms));
  if (lens == CameraRequest::LENS_ORTHOGRAPHIC) {
    camera.projection = render::Projection::kOrthographic;
    camera.features.Add(Feature::kOrthographic);
  }
  // A lens that was asked for by name may yet be given coefficients in some worlds.
  const bool is_zero = std::ranges::all_of(distortion, [](float term) { return term == 0; });
  if (terms == 0 || (is_zero && request.lens() != lens)) return {};
  camera.projection = render::Projection::kSpherical;
  camera.features.Add(lens == CameraRequest::LENS_FISHEYE ? Feature::kFisheye
                                                          : Feature::kRadialTangential);
  return distortion;
}

// fx, fy, cx and cy.
glm::vec4 CheckIntrinsics(const CameraRequest& request, ValueChecker& check) {
  if (request.has_intrinsics()) {
    const v1::Intrinsics& given = request.intrinsics();
    return {check.Number("fx", given.fx(), kPositive), check.Number("fy", given.fy(), kPositive),
            check.Number("cx", given.cx(), kCoordinates),
            check.Number("cy", given.cy(), kCoordinates)};
  }
  // How far the picture reaches from top to bottom, in units of the focal length.
  double span = 0;
  if (request.lens() == CameraRequest::LENS_ORTHOGRAPHIC) {
    if (request.has_fov_y_degrees()) {
      check.Fail(InvalidArgument("an orthographic camera takes height_metres, not fov_y_degrees"));
    }
    span = check.Number("height_metres", request.has_height_metres() ? request.height_metres() : 1,
                        {1e-6F, 1e9F});
  } else {
    if (request.has_height_metres())
      check.Fail(InvalidArgument("only an orthographic camera takes height_metres"));
    const bool is_fisheye = request.lens() == CameraRequest::LENS_FISHEYE;
    const float wanted =
        request.has_fov_y_degrees() ? request.fov_y_degrees() : kDefaultFovYDegrees;
    const auto angle = glm::radians<double>(
        check.Number("fov_y_degrees", wanted, {0.001F, is_fisheye ? 360.0F : 179}));
    span = is_fisheye ? angle : 2 * std::tan(angle / 2);
  }
  return {glm::dvec2(request.height() / span),
          (glm::dvec2(request.width(), request.height()) - 1.0) / 2.0};
}

void CheckLookAt(const CameraRequest& request, render::Pose& pose, ValueChecker& check) {
  if (request.look_at().empty()) return;
  if (!request.quat_wxyz().empty())
    check.Fail(InvalidArgument("give look_at or quat_wxyz, not both"));
  const glm::dvec3 target = check.Vector<3>("look_at", request.look_at(), kCoordinates);
  const glm::dvec3 forward = target - glm::dvec3(pose.position);
  if (forward == glm::dvec3(0))
    return check.Fail(InvalidArgument("look_at is the camera's own position"));
  // Straight up or down, Z cannot be the top of the picture, so Y is.
  const glm::dvec3 up =
      forward.x == 0 && forward.y == 0 ? glm::dvec3(0, 1, 0) : glm::dvec3(0, 0, 1);
  const glm::dvec3 back = -glm::normalize(forward);
  const glm::dvec3 right = glm::normalize(glm::cross(up, back));
  const glm::quat quat = glm::quat_cast(glm::dmat3(right, glm::cross(back, right), back));
  pose.quat_wxyz = {quat.w, quat.x, quat.y, quat.z};
}

void CheckColor(const CameraRequest& request, SensorSettings& camera, ValueChecker& check) {
  if (request.channels() != 0) check.Count("channels", request.channels(), 3, 4);
  if (!CameraRequest::Encoding_IsValid(request.encoding())) {
    check.Fail(InvalidArgument("{} is no encoding", std::to_underlying(request.encoding())));
  }
  camera.supersampling =
      check.Count("supersampling", std::max(request.supersampling(), 1U), 1, kMaxSupersampling);
  camera.features.Add(Feature::kFourChannels, request.channels() == 4);
  camera.features.Add(Feature::kSrgb, request.encoding() == CameraRequest::ENCODING_UNSPECIFIED
                                          ? !request.has_classic()
                                          : request.encoding() == CameraRequest::ENCODING_SRGB);
  camera.features.Add(Feature::kSupersampling, camera.supersampling > 1);
  // The feature stays, since it widens footprints, and depth must not depend on whether colour is
  // drawn.
  if (!camera.features.Has(Feature::kColor)) camera.supersampling = 1;
  camera.features.Add(Feature::kMipmaps, !request.has_mipmaps() || request.mipmaps());
  camera.shows_shadows =
      camera.features.Has(Feature::kColor) && (!request.has_shadows() || request.shadows());
}

absl::StatusOr<SensorSpec> CheckCamera(const SensorDescription& description,
                                       const render::Scene::Options& scene) {
  using enum Feature;
  const auto request = RequestOf<CameraRequest>(description);
  ValueChecker check;
  SensorSpec spec;
  SensorSettings& camera = spec.sensor;
  camera.name = ObjectName(kCamera.name, request.label());
  camera.size.x = check.Count("width", request.width(), 1, kMaxPictureSide);
  camera.size.y = check.Count("height", request.height(), 1, kMaxPictureSide);
  const std::vector<float> distortion = CheckLens(request, camera, check);
  const glm::vec4 intrinsics = CheckIntrinsics(request, check);
  CheckCommonFields(request, description.noise_seed(), scene, spec, check);
  CheckLookAt(request, spec.mount, check);
  CheckOutputs(request.outputs(), {kColor, kAlbedo, kDepth, kRange, kNormal, kInstance, kLabel},
               spec, check);
  CheckColor(request, camera, check);
  if (request.has_classic()) CheckClassicLook(request, camera, check);

  spec.shape = {camera.size.y, camera.size.x};
  spec.facts.insert(spec.facts.end(), {{"extrinsics", {4, 4}}, {"intrinsics", {4}}});
  spec.settings = {{"intrinsics", {4}, {intrinsics.x, intrinsics.y, intrinsics.z, intrinsics.w}}};
  if (!distortion.empty()) spec.settings.push_back({"distortion", {distortion.size()}, distortion});
  return check.Finish(camera.name, spec);
}

Task<v1::CreateCameraResponse> CreateCamera(Call& call, const v1::CreateCameraRequest& request) {
  co_await CheckLabel(request.label());
  SensorDescription description = DescribeSensor(kCamera, request);
  if (request.has_classic()) co_await NameClassicBuffers(request, call.objects(), description);
  v1::CreateCameraResponse response;
  response.set_camera(co_await CreateSensor(call, description, *response.mutable_arrays()));
  if (description.has_noise_seed()) response.set_noise_seed(description.noise_seed());
  co_return response;
}

}  // namespace

const SensorKind kCamera = {"camera", CheckCamera,
                            [](Registry& registry) { registry.calls.Add(CreateCamera); }};

}  // namespace kiln::worker
