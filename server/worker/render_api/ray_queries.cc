// Ray queries, as a kind of sensor. To the kernels it is a lidar whose rays are settings.

#include <cstdint>
#include <vector>

#include "base/text.h"
#include "server/worker/render_api/sensor_kinds.h"

namespace kiln::worker {
namespace {

using RayQueriesRequest = v1::CreateRayQueriesRequest;

// Returns its columns and rows.
glm::uvec2 CheckRayShape(const RayQueriesRequest& request, ValueChecker& check) {
  if (request.shape_size() == 1) {
    return {check.Count("the number of rays", request.shape(0), 1, kMaxRays), 1};
  }
  if (request.shape_size() != 2) {
    check.Fail(InvalidArgument("shape takes 1 or 2 numbers, not {}", request.shape_size()));
    return {1, 1};
  }
  const uint64_t rows = check.Count("rows", request.shape(0), 1, kMaxPictureSide);
  return {check.Count("columns", request.shape(1), 1, kMaxRays / rows), rows};
}

absl::StatusOr<SensorSpec> CheckRayQueries(const SensorDescription& description,
                                           const render::Scene::Options& scene) {
  using enum render::Feature;
  auto request = RequestOf<RayQueriesRequest>(description);
  // A range of 0 stands for a miss, so none is that near.
  if (request.near() == 0) request.set_near(kPositive.least);
  ValueChecker check;
  SensorSpec spec = {.sensor = {.name = ObjectName("ray queries", request.label()),
                                .features = {kLidar, kRayOrigins, render::Feature::kRayQueries},
                                .projection = render::Projection::kSpherical}};
  spec.sensor.size = CheckRayShape(request, check);
  CheckCommonFields(request, description.noise_seed(), scene, spec, check);
  CheckOutputs(request.outputs(), {kRange, kPoints, kIntensity, kNormal, kInstance, kLabel}, spec,
               check);
  spec.shape.assign_range(request.shape());
  std::vector<uint64_t> vectors = spec.shape;
  vectors.push_back(3);
  spec.settings = {{"origins", vectors}, {"directions", vectors}};
  return check.Finish(spec.sensor.name, spec);
}

Task<v1::CreateRayQueriesResponse> CreateRayQueries(Call& call, const RayQueriesRequest& request) {
  co_await CheckLabel(request.label());
  const SensorDescription description = DescribeSensor(kRayQueries, request);
  v1::CreateRayQueriesResponse response;
  response.set_ray_queries(co_await CreateSensor(call, description, *response.mutable_arrays()));
  if (description.has_noise_seed()) response.set_noise_seed(description.noise_seed());
  co_return response;
}

}  // namespace

const SensorKind kRayQueries = {"ray queries", CheckRayQueries,
                                [](Registry& registry) { registry.calls.Add(CreateRayQueries); }};

}  // namespace kiln::worker
