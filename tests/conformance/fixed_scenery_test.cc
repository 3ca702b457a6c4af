// Instances on no body, of which there are enough for a tree.

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

// Most of it is fixed, and far more of that is in sight than has slots.
SceneData Scenery(uint32_t worlds, int32_t instances, float largest) {
  SceneData data = Clutter(worlds, instances, largest);
  for (auto& [shape, options] : data.instances | std::views::drop(20)) options.body.reset();
  return data;
}

// The same scene, with its fixed instances on a body that stands at the origin. That takes no tree.
SceneData OnABody(SceneData data) {
  for (auto& [shape, options] : data.instances) options.body = options.body.value_or(data.bodies);
  for (uint32_t world = data.worlds; world > 0; --world) {
    data.poses.insert(data.poses.begin() + ptrdiff_t{world * data.bodies}, Pose());
  }
  ++data.bodies;
  return data;
}

// But for the few rays that graze an outline, or a shadow's.
void CheckAlike(const Shot& actual, const Shot& expected) {
  CheckAgrees({actual.depth, actual.label, actual.normal},
              {expected.depth, expected.label, expected.normal});
  const auto is_apart = [](const auto& pair) { return std::abs(get<0>(pair) - get<1>(pair)) > 1; };
  CHECK(std::ranges::count_if(std::views::zip(actual.color, expected.color), is_apart) <=
        std::ssize(actual.color) / 500);
}

TEST_CASE("fixed scenery agrees with Embree, however much of it is in sight") {
  ON_EVERY_ADAPTER(session);
  for (SceneData data : {Scenery(4, 170, 0.5F), Scenery(3, 3000, 0.1F)}) {
    const Scene scene = Ok(CreateScene(session, data));
    for (const bool cull : {false, true}) {
      CAPTURE(data.instances.size(), cull);
      data.camera.cull_backfaces = cull;
      const Shot shot = Shoot(scene, data.camera);
      CheckAgrees({shot.depth, shot.label, shot.normal}, CastWithEmbree(data));
    }
  }
}

TEST_CASE(
    "fixed scenery is lit, shadowed and changed by a world's own values as if it could move") {
  ON_EVERY_ADAPTER(session);
  const SceneData data = Scenery(2, 700, 0.25F);
  std::vector<std::pair<Scene, Camera>> both;
  for (const SceneData& each : {data, OnABody(data)}) {
    const Scene scene = Ok(CreateScene(session, each));
    Ok(scene.AddLight({.direction = {1, 2, -3}, .shadow = 1}));
    Ok(scene.AddLight(
        {.kind = LightKind::kPoint, .body = 0, .attenuation = {2, 0, 0}, .shadow = 1}));
    both.emplace_back(scene, Ok(scene.AddCamera(data.camera)));
  }
  Shot last;
  const auto check_after = [&](const char* change, const std::function<void(const Scene&)>& make) {
    CAPTURE(change);
    for (const auto& [scene, camera] : both) make(scene);
    const Shot shot = Shoot(both[0].second);
    CheckAlike(shot, Shoot(both[1].second));
    CHECK(shot.color != std::exchange(last, shot).color);
  };
  // In the second world, for every third instance.
  const auto write = []<typename Value>(const Array& array, const Value& value) {
    std::vector<Value> values = Ok(array.buffer.Read<Value>());
    std::ranges::fill(values | std::views::drop(array.shape[1]) | std::views::stride(3), value);
    Ok(array.buffer.Write(values));
  };
  check_after("none", [](const Scene&) {});
  check_after("colours", [&](const Scene& scene) { write(Ok(scene.colors()), Vec3{1, 0, 0}); });
  check_after("scales",
              [&](const Scene& scene) { write(Ok(scene.scales()), Vec3{0.3, 0.1, 0.2}); });
  check_after("visible", [&](const Scene& scene) { write(Ok(scene.visible()), uint8_t{0}); });
}

TEST_CASE("fixed instances come and go, among others that move") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 2, .bodies = 1}));
  const Camera camera = Probe(scene);
  const auto plate = [&](float height, int32_t label, std::optional<uint32_t> body = {}) {
    return std::pair<Shape, InstanceOptions>(
        Box{{1, 1, 0.001}}, {.body = body, .position = {0, 0, height}, .label = label});
  };
  const auto check = [&](int32_t label) { CHECK(Seen(camera) == Labels(2, label)); };
  Ok(scene.AddPlane({.label = 0}));
  check(0);
  // They coincide, so no split can part them, and no distance.
  const std::vector<Instance> first = Ok(scene.AddAll(std::vector(1, plate(1, 1))));
  const std::vector<Instance> others = Ok(scene.AddAll(std::vector(500, plate(1, 2))));
  check(1);
  const std::vector<Instance> moving = Ok(scene.AddAll(std::vector(1, plate(2, 3, 0))));
  check(3);
  Ok(scene.RemoveAll(moving));
  check(1);
  Ok(scene.RemoveAll(first));
  check(2);
  Ok(scene.AddAll(std::vector(1, plate(1, 4, 0))));  // It takes the lowest index.
  check(4);
  Ok(scene.RemoveAll(others));
  Ok(scene.poses().Write(std::vector(2, Pose{{5, 0, 0}})));
  check(0);
}

TEST_CASE("a lidar finds fixed instances whose sizes and distances span twenty powers of ten") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  std::vector<Vec3> directions;
  Labels expected;
  for (int32_t i = 0; i < 200; ++i) {
    const Point direction = {std::cos(i * 0.0314), std::sin(i * 0.0314), 0};
    const double distance = std::pow(10.0, (i / 10.0) - 9);
    Ok(scene.Add(Sphere{static_cast<float>(distance / 100)},
                 {.position = ToVec3(direction * distance), .label = i}));
    directions.push_back(ToVec3(direction));
    expected.push_back(i);
  }
  CHECK(Seen(Ok(scene.AddLidar(
            {.pattern = RayTable{directions}, .near = 1e-10F, .outputs = kLidarOutputs}))) ==
        expected);
}

TEST_CASE("fixed instances take no memory in any world") {
  ON_EVERY_ADAPTER(session);
  const auto bytes_for = [&](uint32_t worlds, size_t instances) {
    const uint64_t before = Ok(session.GetStatistics()).used_bytes;
    const Scene scene = Ok(session.CreateScene({.worlds = worlds}));
    Ok(scene.AddLight({.shadow = 1}));
    Ok(scene.AddAll(std::vector(
        instances, std::pair<Shape, InstanceOptions>(Sphere{1}, {.position = {9, 0, 0}}))));
    const Camera camera = Probe(scene);
    CHECK(Seen(camera) == Labels(worlds, -1));
    return Ok(session.GetStatistics()).used_bytes - before;
  };
  CHECK(bytes_for(72, 2000) - bytes_for(8, 2000) == bytes_for(72, 200) - bytes_for(8, 200));
}

}  // namespace
}  // namespace kiln::testing
