// What a sensor leaves out, and what casts a shadow.

#include <array>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

// A white floor. A strip behind an Overhead camera shades X from -1 to 0 from straight above.
Scene ShadedFloor(const Session& session, uint32_t worlds, bool casts_shadow = true) {
  const Scene scene = Ok(session.CreateScene({.worlds = worlds, .bodies = 1}));
  Ok(scene.AddPlane({.color = {{1, 1, 1}}}));
  Ok(scene.AddBox({0.5, 9, 0.01},
                  {.body = 0, .position = {-0.5, 0, 11}, .casts_shadow = casts_shadow}));
  return scene;
}

TEST_CASE("a sensor does not see the bodies that it ignores") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Scene scene = Ok(session.CreateScene({.bodies = 100, .label = "stack"}));
  Ok(scene.AddPlane({.label = 1000}));
  for (const uint32_t body : {0, 31, 32, 99}) {
    Ok(scene.AddPlane({.body = body,
                       .position = {0, 0, 1 + (static_cast<float>(body) / 20)},
                       .label = static_cast<int32_t>(body)}));
  }
  const std::vector<Vec3> down = {{0, 0, -1}};
  const auto check = [&](bool ignore_body, const std::vector<uint32_t>& bodies, int32_t label) {
    CAPTURE(ignore_body, bodies);
    CameraOptions camera = Overhead(1, 1, 1);
    camera.body = 32;
    camera.ignore_body = ignore_body;
    camera.ignore_bodies = bodies;
    CHECK(Shoot(scene, camera).label == Labels{label});
    CHECK(Seen(Ok(scene.AddLidar({.pattern = RayTable{down},
                                  .body = 32,
                                  .position = {0, 0, 10},
                                  .outputs = kLidarOutputs,
                                  .ignore_body = ignore_body,
                                  .ignore_bodies = bodies}))) == Labels{label});
  };
  check(false, {0, 31}, 99);
  check(false, {99, 99}, 32);
  check(true, {99}, 31);
  check(true, {99, 0, 31}, 1000);
  CheckFails(scene.AddCamera({.width = 1, .height = 1, .ignore_bodies = {3, 100}}),
             kInvalidArgument, {"body 100", "'stack' has 100"});
}

TEST_CASE("an instance can cast no shadow, and a camera can show none") {
  ON_EVERY_ADAPTER(session);
  for (const bool casts_shadow : {true, false}) {
    const Scene scene = ShadedFloor(session, 1, casts_shadow);
    Ok(scene.AddLight({.shadow = 1}));
    CameraOptions camera = Overhead(2, 1, 1);
    camera.ignore_bodies = {0};
    CheckColors(Shoot(scene, camera).color, {Point(casts_shadow ? 0 : 1), Point(1)});
    camera.shadows = false;
    CheckColors(Shoot(scene, camera).color, {Point(1), Point(1)});

    camera.ignore_bodies = {};
    camera.position[2] = 12;
    CheckNear(Shoot(scene, camera).depth, {0.99, 12}, 1e-4);
  }
}

TEST_CASE("a shadow that is written takes effect, for any number of lights that had none") {
  ON_EVERY_ADAPTER(session);
  constexpr uint32_t kLights = 12;
  const Scene scene = ShadedFloor(session, kLights + 1);
  for (uint32_t light = 0; light < kLights; ++light) {
    Ok(scene.AddLight({.kind = light % 2 == 0 ? LightKind::kDirectional : LightKind::kPoint,
                       .color = ToVec3(Point(1.0 / kLights)),
                       .position = {0, 0, 100},
                       .attenuation = {1, 0, 0}}));
  }
  CameraOptions options = Overhead(2, 1, 1);
  options.outputs = kCameraOutputs;
  const Camera camera = Ok(scene.AddCamera(options));
  CheckColors(Shoot(camera).color, std::vector(size_t{2} * scene.worlds(), Point(1)));

  // In world n, the last n lights have one.
  const Array lights = Ok(scene.lights());
  std::vector<LightParameters> values = Ok(lights.buffer.Read<LightParameters>());
  std::vector<Point> expected;
  for (uint32_t world = 0; world <= kLights; ++world) {
    for (uint32_t light = kLights - world; light < kLights; ++light) {
      values[(world * lights.shape[1]) + light].shadow = 0.8F;
    }
    expected.append_range(std::array{Point(1 - (0.8 * world / kLights)), Point(1)});
  }
  Ok(lights.buffer.Write(values));
  CheckColors(Shoot(camera).color, expected);
}

}  // namespace
}  // namespace kiln::testing
