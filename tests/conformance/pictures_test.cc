// What the renderer draws, against formulas and Embree.

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

TEST_CASE("depth, labels and normals agree with Embree") {
  ON_EVERY_ADAPTER(checked);
  // The kernels that users get differ from the checked ones.
  const LocalDaemon plain = StartDaemon({"--cache-folder", CacheFolder()});
  const Session unchecked = Ok(Connect({.address = plain.address(), .adapter = target.adapter}));
  for (SceneData data : {Clutter(16, 40, 0.8F), Clutter(2, 4000, 0.08F)}) {
    for (const bool cull : {false, true}) {
      data.camera.cull_backfaces = cull;
      const Pictures reference = CastWithEmbree(data);
      for (const Session* session : {&checked, &unchecked}) {
        CAPTURE(data.instances.size(), cull, session == &checked);
        const Shot shot = Shoot(Ok(CreateScene(*session, data)), data.camera);
        CheckAgrees({shot.depth, shot.label, shot.normal}, reference);
        CHECK(std::ranges::equal(shot.instance, shot.label, [](int32_t index, int32_t label) {
          return label == (index == -1 ? -1 : 100 + index);
        }));
      }
    }
  }
}

TEST_CASE("meshes that cross the near plane agree with Embree, dense or coarse, mirrored or not") {
  ON_EVERY_ADAPTER(session);
  for (const uint32_t rings : {2, 100}) {
    // The camera is within 0.9 m of both meshes' middles.
    SceneData data = Clutter(12, 0, 1);
    data.meshes = {Globe(rings, 0.2F)};
    data.camera.position = {0, 0, 0};
    data.camera.near = 0.7F;
    for (uint32_t world = 0; world < data.worlds; ++world) {
      for (const uint32_t body : {1, 2}) {
        Pose& pose = data.poses[(world * data.bodies) + body];
        pose.position = ToVec3(ToPoint(data.poses[size_t{world} * data.bodies].position) +
                               (0.5 * ToPoint(pose.position)));
      }
    }
    data.instances = {{0U, {.body = 1, .label = 1}},
                      {0U, {.body = 2, .scale = {-2, 1.5, 2.5}, .label = 2}}};
    // Seen from inside, only a mesh that is wound inwards outlasts culling.
    data.meshes.push_back(data.meshes[0]);
    for (Triangle& triangle : data.meshes[1].triangles) std::swap(triangle[0], triangle[1]);
    data.instances[1].first = 1U;
    const Scene scene = Ok(CreateScene(session, data));
    for (const bool cull : {false, true}) {
      CAPTURE(rings, cull);
      data.camera.cull_backfaces = cull;
      const Shot shot = Shoot(scene, data.camera);
      CheckAgrees({shot.depth, shot.label, shot.normal}, CastWithEmbree(data));
    }
  }
}

TEST_CASE("no ray slips between triangles") {
  ON_EVERY_ADAPTER(session);
  // Every ray passes through a corner of this grid, to within rounding, in a different way in each
  // world.
  constexpr uint32_t kSide = 65;
  MeshData grid;
  for (uint32_t i = 0; i < kSide * kSide; ++i) {
    const uint32_t column = i % kSide;
    const uint32_t row = i / kSide;
    const float depth = 1 + (0.001F * static_cast<float>((i * 7) % 5));
    grid.vertices.push_back({(static_cast<float>(column) - 32) * depth / 100,
                             (static_cast<float>(row) - 32) * depth / 100, -depth});
    if (column + 1 == kSide || row + 1 == kSide) continue;
    grid.triangles.append_range(
        std::array<Triangle, 2>{{{i, i + 1, i + kSide}, {i + 1, i + kSide + 1, i + kSide}}});
  }
  const SceneData posed = Clutter(30, 0, 1);
  const Scene scene = Ok(CreateScene(session, posed));
  Ok(scene.AddMesh(Ok(session.CreateMesh(grid.vertices, grid.triangles)), {.body = 0, .label = 1}));
  // At twice the grid's resolution, the other rays pass through its edges.
  const Camera camera = Ok(scene.AddCamera({.width = 127,
                                            .height = 127,
                                            .intrinsics = {{200, 200, 63, 63}},
                                            .body = 0,
                                            .outputs = kCameraOutputs}));
  CHECK(std::ranges::count(Ok(Ok(camera.Render()).Read<int32_t>("label")), -1) == 0);
}

TEST_CASE("the camera's conventions") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddBox({10, 0.5, 10}, {.position = {0, 2.5, 0}, .label = 1}));
  Ok(scene.AddBox({0.1, 0.1, 0.1}, {.position = {0.75, 1.1, 0.25}, .label = 2}));
  const Camera camera = Ok(scene.AddCamera({.width = 4,
                                            .height = 4,
                                            .fov_y_degrees = 90,
                                            .look_at = {{0, 1, 0}},
                                            .outputs = kCameraOutputs}));
  CheckNear(Ok(camera.intrinsics().Read<float>()), {2, 2, 1.5, 1.5}, 1e-6);
  CHECK(camera.outputs()[0].shape == std::vector<uint64_t>{1, 4, 4, 3});

  // Z is up, X is to the right, and depth is along the axis.
  const Frame frame = Ok(camera.Render());
  CHECK(Ok(frame.Read<int32_t>("label")) == Labels{1, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1});
  std::vector<float> expected(16, 2);
  expected[7] = 1;
  CHECK(DepthAgreement(Ok(frame.Read<float>("depth")), expected) == 1);
}

TEST_CASE("colour is lit as documented, on both sides, and encoded once") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  constexpr Vec3 kAlbedo = {1, 0.5, 0.001};
  Ok(scene.AddPlane({.color = kAlbedo}));
  const auto seen = [&](float height, float target) {
    const Camera camera = Ok(scene.AddCamera({.width = 1,
                                              .height = 1,
                                              .position = {0, 0, height},
                                              .look_at = {{0, 0, target}},
                                              .outputs = kCameraOutputs}));
    return Ok(Ok(camera.Render()).Read<uint8_t>("color"));
  };
  const auto encoded = [&](double light) {
    std::vector<uint8_t> bytes;
    for (const float albedo : kAlbedo) {
      const double linear = albedo * light;
      bytes.push_back(
          std::lround(255 * (linear < 0.0031308 ? 12.92 * linear
                                                : (1.055 * std::pow(linear, 1 / 2.4)) - 0.055)));
    }
    return bytes;
  };
  CHECK(seen(1, 0) == encoded(0.15 + 0.25 + (0.6 / std::hypot(0.3, 0.4, 1.0))));
  CHECK(seen(-1, 0) == encoded(0.15 + 0.25));
  CHECK(seen(1, 2) == encoded(0));
}

TEST_CASE("an output does not depend on which others were asked for") {
  ON_EVERY_ADAPTER(session);
  const Showroom room(session, 1);
  CameraOptions options = {.width = 24,
                           .height = 16,
                           .position = {0, -3.5, 2.5},
                           .look_at = {{0, 0, 0.7}},
                           .outputs = kCameraOutputs,
                           .supersampling = 2};
  const Frame all = Ok(Ok(room.scene.AddCamera(options)).Render());
  for (const std::string& name : kCameraOutputs) {
    CAPTURE(name);
    options.outputs = {name};
    const Frame one = Ok(Ok(room.scene.AddCamera(options)).Render());
    CHECK((Ok(Ok(one.Find(name)).buffer.Read<uint8_t>()) ==
           Ok(Ok(all.Find(name)).buffer.Read<uint8_t>())));
  }
}

TEST_CASE("a pose that is not finite hides its body, and changes no other world") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(3, 40, 0.8F);
  const Scene scene = Ok(CreateScene(session, data));
  const Camera all = Ok(scene.AddCamera(data.camera));
  const std::vector<float> depth = Ok(Ok(all.Render()).Read<float>("depth"));

  data.poses[0].position[0] = kNan;  // World 0's camera.
  data.poses[7].quat_wxyz = {0, 0, 0, 0};
  data.poses[8].position[1] = kInfinity;
  data.poses[9].position[2] = 3e38F;
  data.poses[10].quat_wxyz[2] = kNan;
  Ok(scene.poses().Write(data.poses));
  const std::vector<float> after = Ok(Ok(all.Render()).Read<float>("depth"));
  const size_t pixels = depth.size() / 3;
  CHECK(
      std::ranges::all_of(std::span(after).first(pixels), [](float value) { return value == 0; }));
  CHECK(std::ranges::all_of(after, [](float value) { return std::isfinite(value); }));
  CHECK(std::ranges::equal(std::span(after).last(pixels), std::span(depth).last(pixels)));
}

TEST_CASE("where instances coincide, the lowest index is seen") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(4, 9, 3);
  const auto originals = data.instances;
  const Labels alone = Ok(Ok(Ok(Ok(CreateScene(session, data)).AddCamera(data.camera)).Render())
                              .Read<int32_t>("label"));
  for (int copy = 0; copy < 40; ++copy) {
    for (auto [shape, options] : originals) {
      options.label = 7;
      data.instances.emplace_back(shape, options);
    }
  }
  const Frame frame = Ok(Ok(Ok(CreateScene(session, data)).AddCamera(data.camera)).Render());
  CHECK((Ok(frame.Read<int32_t>("label")) == alone));
}

}  // namespace
}  // namespace kiln::testing
