// The kinds of sensor, and the checks that they share. Each has a file of its own, and no other
// code tells them apart.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <absl/log/absl_check.h>

#include "kiln/internal/description.pb.h"
#include "kiln/v1/sensor.pb.h"
#include "server/render/frame/sensor_settings.h"
#include "server/render/geometry/scan_pattern.h"
#include "server/render/scene/scene.h"
#include "server/worker/render_api/value_checks.h"
#include "server/worker/session/registry.h"

namespace kiln::worker {

using SensorDescription = internal::Description::Sensor;

// What a checked request comes to.
struct SensorSpec {
  // One of kiln.v1.SensorArrays, which kernels know by the same name.
  struct Array {
    std::string_view name;
    std::vector<uint64_t> shape;  // Of one world's row.
    // What each row starts as; or if this is empty, copies of the four bytes of `pattern`.
    std::vector<float> first_row;
    uint32_t pattern = 0;
    std::string_view dtype = "float32";
  };

  render::SensorSettings sensor;
  render::Pose mount;
  // A bit for each body up to the last whose instances it does not see.
  std::vector<uint32_t> ignored_bodies;
  // The same for labels.
  std::vector<uint32_t> ignored_labels;
  std::vector<render::OutputKind> outputs;
  // Of one world's rays in an output.
  std::vector<uint64_t> shape;
  std::vector<Array> facts = {{"poses", {7}}, {.name = "numbers", .dtype = "uint32"}};
  // But for `mounts`.
  std::vector<Array> settings;
};

struct SensorKind {
  std::string_view name;
  // Both when the sensor is made, and when it is restored.
  absl::StatusOr<SensorSpec> (*check)(const SensorDescription&, const render::Scene::Options&);
  // Adds the call that makes one.
  void (*add_calls)(Registry&);
};

extern const SensorKind kCamera;
extern const SensorKind kLidar;
extern const SensorKind kRayQueries;
inline constexpr std::array kSensorKinds = {&kCamera, &kLidar, &kRayQueries};

// All but its buffers and rays. A seed that is drawn here outlives the worker with the rest.
SensorDescription DescribeSensor(const SensorKind& kind, const auto& request) {
  SensorDescription description;
  description.set_kind(kind.name);
  description.set_request(request.SerializeAsString());
  description.set_scene(request.scene());
  description.set_label(request.label());
  if (request.noise().has_seed()) {
    description.set_noise_seed(request.noise().seed());
  } else if (request.has_noise()) {
    std::random_device entropy;
    description.set_noise_seed(std::uniform_int_distribution<uint64_t>()(entropy));
  }
  return description;
}

template <typename Request>
Request RequestOf(const SensorDescription& description) {
  Request request;
  ABSL_CHECK(request.ParseFromString(description.request()));
  return request;
}

inline constexpr uint32_t kMaxPictureSide = 16384;
// In one world, of a sensor that is no camera.
inline constexpr uint64_t kMaxRays = 1U << 22;

// The first of those that are `offered` is the default.
void CheckOutputs(const google::protobuf::RepeatedPtrField<std::string>& names,
                  std::initializer_list<render::Feature> offered, SensorSpec& spec,
                  ValueChecker& check);
void CheckNoise(const v1::RangeNoise& noise, uint64_t seed, render::SensorSettings& sensor,
                ValueChecker& check);
void IgnoreBody(uint32_t body, const render::Scene::Options& scene, SensorSpec& spec,
                ValueChecker& check);
void IgnoreLabel(uint32_t label, SensorSpec& spec, ValueChecker& check);

// The fields that every kind's request has.
void CheckCommonFields(const auto& request, uint64_t noise_seed,
                       const render::Scene::Options& scene, SensorSpec& spec, ValueChecker& check) {
  constexpr float kDefaultNear = 0.01F;
  render::SensorSettings& sensor = spec.sensor;
  sensor.near = check.Number("near", request.has_near() ? request.near() : kDefaultNear, kPositive);
  const float far = request.has_far() ? std::min(request.far(), kPositive.most) : kPositive.most;
  sensor.far = check.Number("far", far, {sensor.near, kPositive.most});
  sensor.body = check.Body(request, scene);
  spec.mount = check.Pose(request.position(), request.quat_wxyz());
  for (const uint32_t body : request.ignore_bodies()) IgnoreBody(body, scene, spec, check);
  for (const uint32_t label : request.ignore_labels()) IgnoreLabel(label, spec, check);
  if (request.ignore_body() && request.has_body()) {
    IgnoreBody(request.body(), scene, spec, check);
  } else if (request.ignore_body()) {
    check.Fail(InvalidArgument("ignore_body is set, but it is on no body"));
  }
  sensor.features.Add(render::Feature::kCullBackfaces, request.cull_backfaces());
  CheckNoise(request.noise(), noise_seed, sensor, check);
}

// Makes the sensor and its buffers, lists those that the client gets in `arrays`, and gives its
// handle once they are filled. `rays` is null if its kernels work them out.
Task<uint64_t> CreateSensor(Call& call, SensorDescription description, v1::SensorArrays& arrays,
                            std::shared_ptr<const render::ScanPattern> rays = nullptr);

}  // namespace kiln::worker
