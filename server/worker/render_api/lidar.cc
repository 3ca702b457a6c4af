// Lidars, as a kind of sensor.

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "server/render/geometry/scan_pattern.h"
#include "server/worker/render_api/array_transfers.h"
#include "server/worker/render_api/scene_object.h"
#include "server/worker/render_api/sensor_kinds.h"

namespace kiln::worker {
namespace {

using LidarRequest = v1::CreateLidarRequest;

// Returns its columns and rows. `rays` is of its table, if it has one.
glm::uvec2 CheckPattern(const LidarRequest& request, uint64_t rays, ValueChecker& check) {
  if (request.has_table()) {
    const uint64_t rows =
        check.Count("rows", std::max(request.table().rows(), 1U), 1, kMaxPictureSide);
    if (check.Count("the number of rays", rays, 1, kMaxRays) % rows != 0) {
      check.Fail(InvalidArgument("{} rays do not make {} equal rows", rays, rows));
    }
    return {rays / rows, rows};
  }
  if (!request.has_spinning())
    check.Fail(InvalidArgument("it needs a spinning pattern or a table of rays"));
  const LidarRequest::Spinning& spinning = request.spinning();
  const uint64_t rows = check.Count("the number of elevations", spinning.elevations_degrees_size(),
                                    1, kMaxPictureSide);
  const uint64_t columns = check.Count("columns", spinning.columns(), 1, kMaxRays / rows);
  std::vector<float> elevations(rows);
  check.Leading("elevations_degrees", spinning.elevations_degrees(), {-90, 90}, elevations);
  check.Number("first_azimuth_degrees", spinning.first_azimuth_degrees(), kCoordinates);
  check.Number("end_azimuth_degrees", spinning.end_azimuth_degrees(), kCoordinates);
  return {columns, rows};
}

absl::StatusOr<SensorSpec> CheckLidar(const SensorDescription& description,
                                      const render::Scene::Options& scene) {
  using enum render::Feature;
  const auto request = RequestOf<LidarRequest>(description);
  ValueChecker check;
  SensorSpec spec = {.sensor = {.name = ObjectName("lidar", request.label()),
                                .features = {kLidar},
                                .projection = render::Projection::kSpherical,
                                .longest_origin = description.longest_origin()}};
  render::SensorSettings& lidar = spec.sensor;
  lidar.size = CheckPattern(request, description.rays(), check);
  CheckCommonFields(request, description.noise_seed(), scene, spec, check);
  CheckOutputs(request.outputs(), {kRange, kPoints, kIntensity, kNormal, kInstance, kLabel}, spec,
               check);
  lidar.sweep_seconds = check.Number("sweep_seconds", request.sweep_seconds(), kNotNegative);
  lidar.features.Add(kSweep, lidar.sweep_seconds > 0);
  lidar.features.Add(kRayOrigins, lidar.longest_origin > 0);

  spec.shape = {lidar.size.y, lidar.size.x};
  if (request.has_table() && request.table().rows() == 0) spec.shape = {lidar.size.x};
  if (lidar.sweep_seconds > 0) spec.settings = {{"velocities", {6}}};
  return check.Finish(lidar.name, spec);
}

// A lidar on its way: what its table's buffers hold, if it has one, and then its rays.
struct LidarBuild {
  // On the host's memory.
  Quota::Claim claim;
  HostRows<glm::vec3> directions;
  HostRows<glm::vec3> origins;
  HostRows<float> times;
  render::ScanPattern pattern;
};

// For any thread but the executor's.
absl::StatusOr<render::ScanPattern> BuildPattern(const LidarRequest& request,
                                                 const LidarBuild& build) {
  if (request.has_table())
    return render::TablePattern(build.directions, build.origins, build.times);
  const LidarRequest::Spinning& spinning = request.spinning();
  const double first = spinning.first_azimuth_degrees();
  const double end =
      spinning.has_end_azimuth_degrees() ? spinning.end_azimuth_degrees() : first + 360;
  return render::SpinningPattern(spinning.elevations_degrees(), spinning.columns(), first, end);
}

Task<v1::CreateLidarResponse> CreateLidar(Call& call, const LidarRequest& request) {
  constexpr uint64_t kMostBytesPerRay = 60;
  const Services& services = call.session().services();
  co_await CheckLabel(request.label());
  const auto scene = (co_await call.objects().Find<SceneObject>(request.scene()))->scene;
  const std::string name = ObjectName("lidar", request.label());
  const LidarRequest::Table& table = request.table();
  SensorDescription description = DescribeSensor(kLidar, request);
  ArrayReader reader(call);
  if (request.has_table()) {
    const auto rays = reader.Count<glm::vec3>(table.directions(), "directions", kMaxRays);
    if (!rays.ok()) co_return InContext(name, rays.status());
    description.set_rays(*rays);
  }
  // The request's values are checked before any ray is worked out; --max-pixels only afterwards.
  const SensorSpec spec = co_await CheckLidar(description, scene->options());

  call.set_subject(name);
  const uint64_t rays = uint64_t{spec.sensor.size.x} * spec.sensor.size.y;
  const auto build = MakeLarge<LidarBuild>(services);
  build->claim = co_await services.quotas.build_bytes.Take(rays * kMostBytesPerRay);
  if (request.has_table()) {
    co_await reader.Read(table.directions(), "directions", build, &LidarBuild::directions, rays);
    co_await reader.Read(table.origins(), "origins", build, &LidarBuild::origins, rays);
    co_await reader.Read(table.times(), "times", build, &LidarBuild::times, rays);
    co_await reader.Finish();
  }
  absl::StatusOr<render::ScanPattern> pattern;
  co_await call.Build([&] { pattern = BuildPattern(request, *build); });
  build->pattern = co_await std::move(pattern);
  description.set_longest_origin(build->pattern.longest_origin);
  call.set_subject("");

  v1::CreateLidarResponse response;
  response.set_lidar(co_await CreateSensor(call, description, *response.mutable_arrays(),
                                           {build, &build->pattern}));
  if (description.has_noise_seed()) response.set_noise_seed(description.noise_seed());
  co_return response;
}

}  // namespace

const SensorKind kLidar = {"lidar", CheckLidar,
                           [](Registry& registry) { registry.calls.Add(CreateLidar); }};

}  // namespace kiln::worker
