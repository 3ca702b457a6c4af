// Rays from buffers, which differ between worlds.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

constexpr Vec3 kStraightDown = {0, 0, -1};

Floats RangesOf(const RayQueries& queries) { return Ok(Ok(queries.Render()).Read<float>("range")); }

TEST_CASE("ray queries that differ in every world agree with Embree") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  constexpr size_t kRays = 603;
  SceneData data = Clutter(6, 80, 0.8F);
  data.camera.cull_backfaces = target.remote;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto any = [&] { return Point{normal(random), normal(random), normal(random)}; };
  std::vector<Vec3> origins;
  std::vector<Vec3> directions;
  Pictures expected;
  for (size_t world = 0; world < data.worlds; ++world) {
    std::vector<Ray> rays(kRays);
    for (Ray& ray : rays) {
      origins.push_back(ToVec3(any()));
      directions.push_back(ToVec3(any()));
      ray = {origins.back(), ToVec3(glm::normalize(ToPoint(directions.back())))};
    }
    const Pictures all = CastWithEmbree(data, rays);
    expected.depth.append_range(std::span(all.depth).subspan(world * kRays, kRays));
    expected.label.append_range(std::span(all.label).subspan(world * kRays, kRays));
    expected.normal.append_range(std::span(all.normal).subspan(world * kRays, kRays));
  }

  const RayQueries queries = Ok(Ok(CreateScene(session, data))
                                    .AddRayQueries({.shape = {9, 67},
                                                    .body = data.camera.body,
                                                    .position = data.camera.position,
                                                    .quat_wxyz = data.camera.quat_wxyz.value(),
                                                    .near = data.camera.near,
                                                    .far = data.camera.far,
                                                    .outputs = kLidarOutputs,
                                                    .cull_backfaces = data.camera.cull_backfaces}));
  Ok(queries.origins().Write(origins));
  Ok(queries.directions().Write(directions));
  const Frame frame = Ok(queries.Render());
  const Floats range = Ok(frame.Read<float>("range"));
  CheckAgrees(
      {range, Ok(frame.Read<int32_t>("label")), Ok(Ok(frame.Find("normal")).buffer.Read<Vec3>())},
      expected);
  std::vector<Point> points(range.size(), Point(0));
  for (size_t i = 0; i < range.size(); ++i) {
    if (range[i] == 0) continue;
    points[i] = ToPoint(origins[i]) + (double{range[i]} * glm::normalize(ToPoint(directions[i])));
  }
  const Array found = Ok(frame.Find("points"));
  CHECK(found.shape == std::vector<uint64_t>{6, 9, 67, 3});
  CheckNear(Ok(found.buffer.Read<Vec3>()), points, 1e-4);
}

TEST_CASE("ray queries take a direction of any length, and a ray that is none hits nothing") {
  ON_EVERY_ADAPTER(session);
  constexpr float kHuge = std::numeric_limits<float>::max();
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddPlane({.label = 1}));
  Ok(scene.AddMesh(Tile(session), {.position = {0, 0, -1}}));
  Ok(scene.Add(Sphere{50}));
  const std::vector<Ray> rays = {
      {{0, 0, 2}, {0, 0, -1e-37F}},       {{0, 0, 2}, {0, kHuge, -kHuge}},
      {{0, 0, 1e-4F}, kStraightDown},     {{0, 0, 2}, {0, 0, 0}},
      {{0, 0, 2}, {kNan, 0, -1}},         {{0, 0, 2}, {0, kNan, -1}},
      {{0, 0, 2}, {0, 0, -kInfinity}},    {{0, kNan, 2}, kStraightDown},
      {{0, 0, kInfinity}, kStraightDown}, {{0, 0, kHuge}, kStraightDown}};
  const RayQueries queries = Ok(scene.AddRayQueries({.shape = {10}, .outputs = kLidarOutputs}));
  CHECK(RangesOf(queries) == Floats(10, 0));
  std::vector<Vec3> origins;
  std::vector<Vec3> directions;
  for (const Ray& ray : rays) {
    origins.push_back(ray.origin);
    directions.push_back(ray.direction);
  }
  Ok(queries.origins().Write(origins));
  Ok(queries.directions().Write(directions));
  CheckNear(RangesOf(queries), {2, std::sqrt(8.0F), 1e-4F, 0, 0, 0, 0, 0, 0, 0}, 1e-5);
  CHECK(Seen(queries) == Labels{1, 1, 1, -1, -1, -1, -1, -1, -1, -1});
}

TEST_CASE("ray queries survive any bits, in a scene that has every feature") {
  ON_EVERY_ADAPTER(session);
  const Showroom room(session, 4);
  const RayQueries queries =
      Ok(room.scene.AddRayQueries({.shape = {2048}, .outputs = kLidarOutputs}));
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  for (const Buffer& buffer : {queries.origins(), queries.directions()}) {
    Floats values(buffer.size_bytes() / sizeof(float));
    // Half are ordinary, so that many rays get as far as the shapes.
    for (float& value : values) {
      value = random() % 2 == 0 ? normal(random)
                                : std::bit_cast<float>(static_cast<uint32_t>(random()));
    }
    Ok(buffer.Write(values));
  }
  const Floats ranges = RangesOf(queries);
  CHECK(std::ranges::all_of(ranges, [](float each) { return std::isfinite(each) && each >= 0; }));
  CHECK(std::ranges::max(ranges) > 0);
}

TEST_CASE("ray queries have a range, ignore bodies and labels, and outlive their worker") {
  ON_EVERY_ADAPTER(session);
  // Floors at heights of 4, 3, 2 and 1, and rays from 5 and 6.
  const Scene scene = Ok(session.CreateScene({.worlds = 2, .bodies = 2}));
  Ok(scene.AddPlane({.body = 0, .position = {0, 0, 4}}));
  Ok(scene.AddPlane({.body = 1, .position = {0, 0, 3}}));
  Ok(scene.AddPlane({.position = {0, 0, 2}, .label = 70}));
  Ok(scene.AddPlane({.position = {0, 0, 1}, .label = -70}));
  const auto aimed = [&](RayQueriesOptions options) {
    options.shape = {1};
    options.outputs = kLidarOutputs;
    const RayQueries queries = Ok(scene.AddRayQueries(options));
    Ok(queries.origins().Write(std::array{Vec3{0, 0, 5}, Vec3{0, 0, 6}}));
    Ok(queries.directions().Write(std::array{kStraightDown, kStraightDown}));
    return queries;
  };
  CheckNear(RangesOf(aimed({.near = 1.5})), {2, 2}, 1e-5);
  CheckNear(RangesOf(aimed({.near = 0, .far = 1.5})), {1, 0}, 1e-5);
  CheckNear(RangesOf(aimed({.body = 0, .ignore_body = true})), {2, 3}, 1e-5);
  const RayQueries queries = aimed({.ignore_bodies = {0, 1}, .ignore_labels = {70}});
  CheckNear(RangesOf(queries), {4, 5}, 1e-5);
  KillWorker(session);
  CheckNear(RangesOf(queries), {4, 5}, 1e-5);
}

TEST_CASE("in a graph, ray queries read their rays and their mask at each launch") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 2}));
  Ok(scene.AddPlane());
  const RayQueries queries = Ok(scene.AddRayQueries({.shape = {1}, .outputs = kLidarOutputs}));
  Ok(queries.directions().Write(std::array{kStraightDown, kStraightDown}));
  const Buffer mask = Ok(session.CreateBufferFrom(Bytes{1, 1}));
  Capture capture = Ok(session.BeginCapture());
  const Frame frame = Ok(queries.RenderWorlds(mask));
  const Graph graph = Ok(capture.End());

  Ok(queries.origins().Write(std::array{Vec3{0, 0, 1}, Vec3{0, 0, 2}}));
  Ok(graph.Launch());
  Ok(queries.origins().Write(std::array{Vec3{0, 0, 3}, Vec3{0, 0, 4}}));
  Ok(mask.Write(Bytes{0, 1}));
  Ok(graph.Launch());
  CheckNear(Ok(frame.Read<float>("range")), {1, 4}, 1e-5);
}

TEST_CASE("ray queries name what is wrong with them") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  CheckFails(scene.AddRayQueries({.label = "feet"}), kInvalidArgument,
             {"ray queries 'feet'", "1 or 2 numbers, not 0"});
  CheckFails(scene.AddRayQueries({.shape = {0}}), kInvalidArgument, {"rays is 0"});
  CheckFails(scene.AddRayQueries({.shape = {4096, 4096}}), kInvalidArgument, {"4096", "1024"});
  CheckFails(scene.AddRayQueries({.shape = {1}, .near = -1}), kInvalidArgument, {"near"});
  CheckFails(scene.AddRayQueries({.shape = {1}, .outputs = {"color"}}), kInvalidArgument,
             {"'color'", "range"});
  CheckFails(scene.AddRayQueries({.shape = {1}, .ignore_labels = {1U << 24}}), kInvalidArgument,
             {"ignore_labels", "16777215"});
}

}  // namespace
}  // namespace kiln::testing
