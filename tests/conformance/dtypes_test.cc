// What a buffer holds, against what kernels, transfers and copies take it for.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

TEST_CASE("dtypes: a buffer of other elements is refused for a parameter, unless reinterpreted") {
  ON_EVERY_ADAPTER(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer y = Ok(session.CreateBufferFrom(std::array{0.0F, 0.0F}));
  const auto add = [&](const Argument& x) {
    return session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", y}});
  };
  const Buffer doubles = Ok(session.CreateBufferFrom(std::vector<double>{1, 2}));
  CheckFails(add(doubles), kInvalidArgument, {"'x'", "float64 [2]", "elements of float"});
  CheckFails(add(doubles.Slice(8)), kInvalidArgument, {"float64"});
  CheckFails(add(doubles.ReadOnly()), kInvalidArgument, {"float64"});

  const Buffer bits =
      Ok(session.CreateBufferFrom(std::bit_cast<std::array<int32_t, 2>>(std::array{1.0F, 2.0F})));
  CheckFails(add(bits), kInvalidArgument, {"int32"});
  Ok(add(bits.As<float>()));
  Ok(add(bits.As<std::byte>()));
  Ok(add(Ok(session.CreateBufferFrom(std::vector<Vec3>{{10, 20, 30}}))));
  CHECK(Ok(y.Read<float>()) == std::vector<float>{12, 24});
}

TEST_CASE("dtypes: a pose is given as seven numbers") {
  ON_EVERY_ADAPTER(session);
  const Kernel move = Ok(Compile(session, R"(
      import kiln.pose;
      [shader("compute")] [numthreads(1, 1, 1)]
      void move(uniform Pose pose, RWStructuredBuffer<float3> points) {
        points[0] = pose.transform(points[0]);
      })"));
  const Buffer points = Ok(session.CreateBufferFrom(std::vector<Vec3>{{1, 0, 0}}));
  Ok(session.Dispatch(move, {1}, {{"pose", List{1, 2, 3, 1, 0, 0, 1}}, {"points", points}}));
  CHECK(Ok(points.Read<float>()) == std::vector<float>{1, 3, 3});
}

TEST_CASE("dtypes: a scene's poses fit the pose module, and no padded struct") {
  ON_EVERY_ADAPTER(session);
  const Kernel lift = Ok(Compile(session, R"(
      import kiln.pose;
      struct Padded { float3 position; float4 quat; }
      [shader("compute")] [numthreads(1, 1, 1)]
      void lift(RWStructuredBuffer<Pose> poses, uniform Padded* padded) {
        poses[7].position = poses[7].transform(float3(0, 0, 1));
      })"));
  const Scene scene = Ok(session.CreateScene({.worlds = 8, .bodies = 1}));
  const auto run = [&](const Buffer& poses, const Buffer& padded) {
    return session.Dispatch(lift, {1}, {{"poses", poses}, {"padded", padded}});
  };
  struct alignas(16) Padded {
    Vec3 position;
    alignas(16) Vec4 quat;
  };
  const Buffer padded = Ok(session.CreateBufferFrom(std::vector<Padded>(7)));
  CheckFails(run(scene.poses(), scene.poses()), kInvalidArgument, {"'padded'", "32 bytes", "28"});
  CheckFails(run(padded, padded), kInvalidArgument, {"'poses'", "28 bytes", "32"});
  CheckFails(scene.poses().Write(std::vector<Padded>(7)), kInvalidArgument, {"32 bytes", "28"});

  Ok(scene.poses().WriteWorlds(std::array{Pose{{1, 2, 3}, {0, 1, 0, 0}}}, std::array{7U}));
  Ok(run(scene.poses(), padded));
  CHECK((Ok(scene.poses().Read<Pose>())[7].position == Vec3{1, 2, 2}));
}

TEST_CASE("dtypes: transfers and copies of other numbers are refused, and change nothing") {
  ON_EVERY_ADAPTER(session);
  const std::vector<float> values = {1, 2, 3, 4};
  const Buffer floats = Ok(session.CreateBufferFrom(values, "x"));
  const Buffer longs = Ok(session.CreateBufferFrom(std::vector<int64_t>{1}));
  CheckFails(floats.Write(std::array{1.0}), kInvalidArgument, {"'x'", "float32", "float64"});
  CheckFails(floats.WriteWorlds(std::array{1}, std::array{0U}), kInvalidArgument, {"int32"});
  CheckFails(floats.Read<int32_t>(), kInvalidArgument, {"float32", "int32"});
  CheckFails(session.Copy(longs, floats), kInvalidArgument, {"int64", "float32"});
  CheckFails(session.CopyRows(Ok(session.CreateBuffer(8)), floats,
                              {.row_bytes = 4, .rows = 4, .indices = longs}),
             kInvalidArgument, {"int64", "uint32"});
  CHECK(Ok(floats.Read<float>()) == values);
  CHECK(Ok(floats.Read<uint8_t>()).size() == 16);
  CHECK(Ok(floats.As<uint32_t>().Read<uint32_t>())[0] == 0x3F800000);

  const Texture texture = Ok(session.CreateTexture({.width = 2, .height = 2}));
  CheckFails(texture.Write(values), kInvalidArgument, {"uint8", "float32"});
  CheckFails(session.CopyToTexture(floats, texture), kInvalidArgument, {"uint8", "float32"});
  CHECK(Ok(texture.Read<uint32_t>()) == std::vector<uint32_t>(4));

  const Scene scene = Ok(session.CreateScene({}));
  CheckFails(Ok(scene.colors()).Write(std::array{1.0, 1.0, 1.0}), kInvalidArgument, {"float64"});
}

TEST_CASE("a mask of integers is not taken for a list of worlds") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 3, .bodies = 1}));
  const std::array mask = {0U, 1U, 1U};
  CheckFails(scene.poses().WriteWorlds(std::vector<Pose>(3), mask), kInvalidArgument,
             {"world 1", "more than once"});
  CheckFails(Ok(scene.AddCamera({.width = 1, .height = 1})).RenderWorlds(mask), kInvalidArgument,
             {"world 1", "more than once"});
}

TEST_CASE("a fresh noise seed can be read, and outlives the worker") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddPlane());
  const auto add = [&](std::optional<uint64_t> seed) {
    return Ok(scene.AddCamera({.width = 4,
                               .height = 4,
                               .position = {0, 0, 1},
                               .outputs = {"depth"},
                               .noise = RangeNoise{.stddev = {0.01, 0, 0}, .seed = seed}}));
  };
  const auto depths = [](const Camera& camera) {
    return Ok(Ok(camera.Render()).Read<float>("depth"));
  };
  const Camera fresh = add(std::nullopt);
  const std::vector<float> expected = depths(add(fresh.noise_seed()));
  CHECK(depths(add(std::nullopt)) != expected);
  Ok(session.Wait());
  KillWorker(session);
  CHECK(depths(fresh) == expected);
}

}  // namespace
}  // namespace kiln::testing
