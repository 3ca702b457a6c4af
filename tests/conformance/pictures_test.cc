// What the renderer draws, against formulas and Embree.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "tests/conformance/harness.h"
#include "tests/reference/scene_data.h"

namespace kiln::testing {
namespace {

using Labels = std::vector<int32_t>;

// A closed surface, whose radius is 1 give or take `bumps`.
MeshData Globe(uint32_t rings, float bumps) {
  MeshData mesh;
  const uint32_t around = 2 * rings;
  for (uint32_t ring = 0; ring <= rings; ++ring) {
    for (uint32_t step = 0; step < around; ++step) {
      const float down =
          std::numbers::pi_v<float> * static_cast<float>(ring) / static_cast<float>(rings);
      const float turn =
          std::numbers::pi_v<float> * static_cast<float>(step) / static_cast<float>(rings);
      const float across = ring == rings ? 0 : std::sin(down) * (1 + (bumps * std::sin(7 * turn)));
      mesh.vertices.push_back({across * std::cos(turn), across * std::sin(turn), std::cos(down)});
      if (ring == rings) continue;
      const uint32_t here = (ring * around) + step;
      const uint32_t next = (ring * around) + ((step + 1) % around);
      mesh.triangles.append_range(std::array<Triangle, 2>{
          {{here, next, here + around}, {next, next + around, here + around}}});
    }
  }
  return mesh;
}

// Shapes of every kind and scale on moving bodies, all around a moving camera.
SceneData Clutter(uint32_t worlds, int32_t instances, float largest) {
  std::mt19937 random(instances);
  const auto any = [&](float least, float most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  const auto vector = [&](float reach) {
    return Vec3{any(-reach, reach), any(-reach, reach), any(-reach, reach)};
  };
  const auto quat = [&] { return QuatWxyz{any(-1, 1), any(-1, 1), any(-1, 1), any(-1, 1)}; };
  const auto size = [&] { return any(largest / 4, largest); };

  SceneData data = {.worlds = worlds, .bodies = 6, .meshes = {Globe(12, 0.3F), Globe(2, 0)}};
  for (uint32_t i = 0; i < worlds * data.bodies; ++i) data.poses.push_back({vector(1), quat()});
  for (int32_t i = 0; i < instances; ++i) {
    const std::array<SceneData::Shape, 4> shapes = {Plane{{{1, 2}}}, Box{{1, 0.5, 0.7}}, 0U, 1U};
    data.instances.emplace_back(
        shapes[i % 4], InstanceOptions{.body = i % 7 < 6 ? std::optional(i % 7) : std::nullopt,
                                       .position = vector(2),
                                       .quat_wxyz = quat(),
                                       .scale = {size(), i % 3 == 0 ? -size() : size(), size()},
                                       .label = 100 + i});
  }
  data.camera = {.width = 67,
                 .height = 31,
                 .fov_y_degrees = 70,
                 .body = 0,
                 .position = vector(1),
                 .quat_wxyz = quat(),
                 .near = 0.2F,
                 .far = 3.5F,
                 .outputs = {"depth", "label", "color"}};
  return data;
}

TEST_CASE("depth and labels agree with Embree") {
  ON_EVERY_ADAPTER(checked);
  // The kernels that users get differ from the checked ones.
  const LocalDaemon plain = Ok(LocalDaemon::Start({.flags = {"--cache-folder", CacheFolder()}}));
  const Session unchecked = Ok(Connect({.address = plain.address(), .adapter = target.adapter}));
  const Session& session = GENERATE(true, false) ? checked : unchecked;
  for (const SceneData& data : {Clutter(64, 40, 0.8F), Clutter(4, 4000, 0.08F)}) {
    CAPTURE(data.instances.size());
    const Frame frame = Ok(Ok(Ok(CreateScene(session, data)).AddCamera(data.camera)).Render());
    const Pictures reference = CastWithEmbree(data);
    REQUIRE(std::ranges::count(reference.label, -1) < std::ssize(reference.label) * 2 / 3);
    CHECK(DepthAgreement(Ok(frame.Read<float>("depth")), reference.depth) >= 0.9995);
    const Labels labels = Ok(frame.Read<int32_t>("label"));
    size_t wrong = 0;
    for (size_t i = 0; i < labels.size(); ++i) wrong += labels[i] != reference.label[i] ? 1 : 0;
    CHECK(wrong <= labels.size() / 2000);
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
  const SceneData posed = Clutter(100, 0, 1);
  const Scene scene = Ok(CreateScene(session, posed));
  Ok(scene.AddMesh(Ok(session.CreateMesh(grid.vertices, grid.triangles)), {.body = 0, .label = 1}));
  // At twice the grid's resolution, the other rays pass through its edges.
  const Camera camera = Ok(scene.AddCamera({.width = 127,
                                            .height = 127,
                                            .intrinsics = {{200, 200, 63, 63}},
                                            .body = 0,
                                            .outputs = {"depth", "label", "color"}}));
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
                                            .outputs = {"depth", "label", "color"}}));
  CHECK(std::abs(camera.intrinsics().fx - 2) < 1e-6);
  CHECK(camera.intrinsics().cy == 1.5);
  CHECK(camera.outputs()[2].shape == std::vector<uint64_t>{1, 4, 4, 3});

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
                                              .outputs = {"depth", "label", "color"}}));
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

TEST_CASE("an output does not depend on the others, nor a world on its neighbours") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(3, 40, 0.8F);
  const Scene scene = Ok(CreateScene(session, data));
  const Camera all = Ok(scene.AddCamera(data.camera));
  const std::vector<float> depth = Ok(Ok(all.Render()).Read<float>("depth"));
  data.camera.outputs = {"depth"};
  CHECK((Ok(Ok(Ok(scene.AddCamera(data.camera)).Render()).Read<float>("depth")) == depth));

  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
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
  SceneData data = Clutter(8, 4, 3);
  const auto originals = data.instances;
  const Labels alone = Ok(Ok(Ok(Ok(CreateScene(session, data)).AddCamera(data.camera)).Render())
                              .Read<int32_t>("label"));
  for (int copy = 0; copy < 100; ++copy) {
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
