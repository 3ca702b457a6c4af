// The corners of rasterising, and of tracing with refilling. Adapters without waves do neither, but
// under the suite's checks they run the GPU's code.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

TEST_CASE("no pixel falls between long thin triangles, at any angle") {
  ON_EVERY_ADAPTER(session);
  // A fan about a pixel's centre, some of whose edges run along rows, columns and diagonals.
  const uint32_t blades = GENERATE(64, 2048);
  MeshData fan = {.vertices = {{0, 0, -1}}};
  for (uint32_t i = 0; i < blades; ++i) {
    const double angle = 2 * std::numbers::pi * i / blades;
    fan.vertices.push_back(ToVec3(Point(std::cos(angle), std::sin(angle), -1)));
    fan.triangles.push_back({0, i + 1, ((i + 1) % blades) + 1});
  }
  const Scene scene = Ok(CreateScene(session, Clutter(6, 0, 1)));
  Ok(scene.AddMesh(Ok(session.CreateMesh(fan.vertices, fan.triangles)), {.body = 0}));
  for (const Lens lens : {Lens::kPinhole, Lens::kOrthographic}) {
    const Shot shot = Shoot(scene, {.width = 101,
                                    .height = 81,
                                    .intrinsics = {{100, 100, 50, 40}},
                                    .lens = lens,
                                    .body = 0,
                                    .cull_backfaces = true});
    CheckNear(shot.depth, Floats(shot.depth.size(), 1), 1e-5);
  }
}

TEST_CASE("a ray finds the one mesh that it hits, among any number whose bounds it enters") {
  ON_EVERY_ADAPTER(session);
  // Two corners of a square, which leave its middle open.
  const Mesh open = Ok(session.CreateMesh(
      {{{-1, -1, 0}, {-0.9, -1, 0}, {-1, -0.9, 0}, {1, 1, 0}, {0.9, 1, 0}, {1, 0.9, 0}}},
      {{Triangle{0, 1, 2}, Triangle{3, 4, 5}}}));
  // In depth, so many others lie between one that the middle ray enters and the next.
  const auto [entered, between] = GENERATE(std::pair(3, 0), std::pair(30, 2), std::pair(2, 300));
  const Scene scene = Ok(session.CreateScene({.bodies = 1}));
  std::vector<std::pair<Shape, InstanceOptions>> instances;
  for (int i = 0; i < entered * (between + 1); ++i) {
    const float aside = i % (between + 1) == 0 ? 0 : 2;
    const Vec3 position = {aside, 0, 5 - (0.005F * static_cast<float>(i))};
    instances.emplace_back(open, InstanceOptions{.body = 0, .position = position, .label = 1});
  }
  Ok(scene.AddAll(instances));
  Ok(scene.AddMesh(Tile(session), {.color = {{1, 1, 1}}, .label = 2}));
  Ok(scene.AddLight({.shadow = 1}));
  CameraOptions camera = Overhead(3, 1, 2);
  const Shot lit = Shoot(scene, camera);
  CHECK(lit.label == Labels{-1, 2, -1});
  CheckColors(lit.color, {Point(0), Point(1), Point(0)});

  Ok(scene.AddMesh(Tile(session), {.body = 0, .position = {0, 0, 11}}));
  CheckColors(Shoot(scene, camera).color, std::vector(3, Point(0)));
}

TEST_CASE("a hit is named rightly where its instance and its triangle outgrow one word") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(1, 0, 1);
  data.meshes = {Globe(100, 0.1F)};
  data.camera = {.width = 24,
                 .height = 24,
                 .fov_y_degrees = 45,
                 .position = {0.013F, 0.007F, 3},  // On the axis, rays would run along edges.
                 .quat_wxyz = {{1, 0, 0, 0}},
                 .near = 0.1F};
  const std::optional<uint32_t> body = GENERATE(std::optional<uint32_t>(), 0);
  data.poses[0] = {};
  data.instances.assign(40'000, {Sphere{0.1}, {.body = body, .position = {0, 0, 9}}});
  data.instances.emplace_back(size_t{0}, InstanceOptions{.body = body, .label = 1});
  const Shot shot = Shoot(Ok(CreateScene(session, data)), data.camera);
  CHECK(std::ranges::max(shot.instance) == 40'000);
  data.instances.erase(data.instances.begin(), data.instances.end() - 1);
  CheckAgrees({shot.depth, shot.label, shot.normal}, CastWithEmbree(data));
}

TEST_CASE("a frame that is drawn again has the very same bits") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(RunsOnHost(session) ? 2 : 2048, 60, 0.8F);
  const Scene scene = Ok(CreateScene(session, data));
  Ok(scene.AddLight({.direction = {1, 2, -3}, .shadow = 1}));
  const Camera camera = Ok(scene.AddCamera(data.camera));
  const Shot first = Shoot(camera);
  const Shot second = Shoot(camera);
  CHECK((first.depth == second.depth && first.color == second.color &&
         first.normal == second.normal));
}

}  // namespace
}  // namespace kiln::testing
