// Lidars' patterns, outputs and sweeps.

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

Point Bearing(double azimuth_degrees, double elevation_degrees = 0) {
  const double azimuth = glm::radians(azimuth_degrees);
  const double elevation = glm::radians(elevation_degrees);
  return {std::cos(elevation) * std::cos(azimuth), std::cos(elevation) * std::sin(azimuth),
          std::sin(elevation)};
}

std::vector<Vec3> VectorsOf(const Frame& frame, std::string_view name) {
  return Ok(Ok(frame.Find(name)).buffer.Read<Vec3>());
}

// Scans from where the data's camera is, and checks that against Embree's `rays`.
Frame CheckScan(const Session& session, const SceneData& data, LidarOptions options,
                std::span<const Ray> rays) {
  options.body = data.camera.body;
  options.position = data.camera.position;
  options.quat_wxyz = data.camera.quat_wxyz.value();
  options.near = data.camera.near;
  options.far = data.camera.far;
  options.cull_backfaces = data.camera.cull_backfaces;
  options.outputs = kLidarOutputs;
  Frame frame = Ok(Ok(Ok(CreateScene(session, data)).AddLidar(options)).Render());
  const Floats range = Ok(frame.Read<float>("range"));
  CheckAgrees({range, Ok(frame.Read<int32_t>("label")), VectorsOf(frame, "normal")},
              CastWithEmbree(data, rays));
  std::vector<Point> points(range.size(), Point(0));
  for (size_t i = 0; i < range.size(); ++i) {
    const Ray& ray = rays[i % rays.size()];
    if (range[i] != 0)
      points[i] = ToPoint(ray.origin) + (double{range[i]} * ToPoint(ray.direction));
  }
  CheckNear(VectorsOf(frame, "points"), points, 1e-4);
  return frame;
}

TEST_CASE("a spinning lidar agrees with Embree") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(8, 80, 0.8F);
  const Floats elevations = {-90, -50, -20, -5, 0, 3, 30, 70, 89};
  for (const auto [first, end] : std::array<Vec2, 2>{{{0, 360}, {100, -130}}}) {
    CAPTURE(first, end);
    std::vector<Ray> rays;
    for (const float elevation : elevations) {
      for (int column = 0; column < 101; ++column) {
        const double azimuth = first + ((end - first) * (column / 101.0));
        rays.push_back({.direction = ToVec3(Bearing(azimuth, elevation))});
      }
    }
    data.camera.cull_backfaces = first != 0;
    const SpinningPattern pattern = {elevations, 101, first,
                                     first != 0 ? std::optional(end) : std::nullopt};
    const Frame frame = CheckScan(session, data, {.pattern = pattern}, rays);
    CHECK(Ok(frame.Find("points")).shape == std::vector<uint64_t>{8, 9, 101, 3});
  }
}

TEST_CASE("a table of rays in no order, from any origins, agrees with Embree") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto any = [&] { return Point{normal(random), normal(random), normal(random)}; };
  std::vector<Vec3> directions(603);
  std::vector<Vec3> origins(directions.size());
  std::vector<Ray> rays(directions.size());
  for (size_t i = 0; i < rays.size(); ++i) {
    directions[i] = ToVec3(any());
    origins[i] = ToVec3(0.4 * any());
    rays[i] = {origins[i], ToVec3(glm::normalize(ToPoint(directions[i])))};
  }
  const SceneData data = Clutter(6, 80, 0.8F);
  const Frame list = CheckScan(session, data, {.pattern = RayTable{directions, origins}}, rays);
  CHECK(Ok(list.Find("range")).shape == std::vector<uint64_t>{6, 603});
  for (Ray& ray : rays) ray.origin = {0, 0, 0};
  const Frame grid =
      CheckScan(session, data, {.pattern = RayTable{.directions = directions, .rows = 9}}, rays);
  CHECK(Ok(grid.Find("range")).shape == std::vector<uint64_t>{6, 9, 67});
}

TEST_CASE("intensity is the albedo's mean times the cosine, and a lidar can ignore its body") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.bodies = 1}));
  Ok(scene.AddPlane({.color = {{1, 1, 0.5}},
                     .label = 1,
                     .material = Ok(session.CreateMaterial(
                         {.base_color_map = Texels(session, 1, {{0.9, 0.4, 0.4, 1}})}))}));
  Ok(scene.Add(Sphere{0.5}, {.body = 0, .position = {0, 0, 2}, .label = 2}));
  LidarOptions options = {.pattern = SpinningPattern{{-90, -30, 10}, 1},
                          .body = 0,
                          .position = {0, 0, 2},
                          .outputs = kLidarOutputs};
  CHECK(Seen(Ok(scene.AddLidar(options))) == Labels{2, 2, 2});
  options.ignore_body = true;
  const Lidar lidar = Ok(scene.AddLidar(options));
  const Frame frame = Ok(lidar.Render());
  CheckNear(Ok(frame.Read<float>("range")), {2, 4, 0}, 1e-5);
  CheckNear(Ok(frame.Read<float>("intensity")), {0.5, 0.25, 0}, 2e-3);
  CHECK(Ok(frame.Read<int32_t>("instance")) == Labels{0, 0, -1});
  CheckNear(Ok(frame.Read<float>("poses")), {0, 0, 2, 1, 0, 0, 0}, 1e-6);
  CheckFails(lidar.velocities(), kFailedPrecondition, {"sweep_seconds"});
}

TEST_CASE("during a sweep, each ray leaves from where the lidar is at its time") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 3}));
  Ok(scene.AddBox({99, 1, 99}, {.position = {0, 11, 0}}));
  // Its X points at the wall, along the world's Y.
  LidarOptions options = {.pattern = SpinningPattern{{0}, 8, -40, 40},
                          .quat_wxyz = {1, 0, 0, 1},
                          .outputs = kLidarOutputs,
                          .sweep_seconds = 0.1F};
  const std::array<Velocity, 3> velocities = {{{}, {{0, 20, 0}}, {{5, -30, 0}, {0, 0, 4}}}};

  Floats ranges;
  std::vector<Point> points;
  for (const auto& [linear, angular] : velocities) {
    for (int column = 0; column < 8; ++column) {
      const double seconds = 0.1 * column / 8;
      const double azimuth = -40 + (10.0 * column);
      const double range =
          (10 - (linear[1] * seconds)) / Bearing(azimuth + glm::degrees(angular[2] * seconds)).x;
      ranges.push_back(static_cast<float>(range));
      points.push_back(range * Bearing(azimuth));
    }
  }
  std::vector<Vec3> directions(8);
  Floats times(8);
  for (int column = 0; column < 8; ++column) {
    directions[column] = ToVec3(Bearing(-40 + (10.0 * column)));
    times[column] = static_cast<float>(column) / 8;
  }
  if (GENERATE(false, true)) options.pattern = RayTable{.directions = directions, .times = times};

  const Lidar lidar = Ok(scene.AddLidar(options));
  Ok(Ok(lidar.velocities()).Write(velocities));
  const Frame frame = Ok(lidar.Render());
  CheckNear(Ok(frame.Read<float>("range")), ranges, 1e-4);
  CheckNear(VectorsOf(frame, "points"), points, 1e-4);
}

TEST_CASE("a lidar's noise moves its points along their rays, and a drop-out leaves the label") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.Add(Sphere{5}, {.color = {{1, 1, 1}}, .label = 1}));
  const Frame frame = Ok(Ok(scene.AddLidar({.pattern = SpinningPattern{{0}, 360},
                                            .outputs = kLidarOutputs,
                                            .noise = {{.stddev = {0.1}, .dropout = 0.5}}}))
                             .Render());
  const Floats range = Ok(frame.Read<float>("range"));
  CHECK(std::abs(std::ranges::count(range, 0) - 180) < 48);  // Five standard errors.
  CHECK(std::ranges::max(range) > 5.1);
  std::vector<Point> points(360);
  Floats intensity(360);
  for (int column = 0; column < 360; ++column) {
    points[column] = double{range[column]} * Bearing(column);
    intensity[column] = range[column] == 0 ? 0 : 1;
  }
  CheckNear(VectorsOf(frame, "points"), points, 1e-4);
  CheckNear(Ok(frame.Read<float>("intensity")), intensity, 1e-4);
  CHECK((Ok(frame.Read<int32_t>("label")) == Labels(360, 1)));
}

}  // namespace
}  // namespace kiln::testing
