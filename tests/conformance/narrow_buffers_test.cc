// Per-world buffers that cost most instances nothing: narrow ones, and sparse poses.

#include <array>
#include <cstdint>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

// Boxes side by side along X, whose tops are at a height of 1, and a lidar with a ray above each.
struct Shelf {
  // The first `bodies` of them are each on their own.
  Shelf(const Session& session, uint32_t boxes, const SceneOptions& options)
      : scene(Ok(session.CreateScene(options))) {
    std::vector<std::pair<Shape, InstanceOptions>> instances;
    for (uint32_t box = 0; box < boxes; ++box) {
      const auto x = static_cast<float>(box);
      const auto body = box < options.bodies ? std::optional(box) : std::nullopt;
      instances.push_back({Box{{0.4, 0.4, 1}}, {.body = body, .position = {x, 0, 0}}});
      origins.push_back({x, 0, 10});
    }
    Ok(scene.AddAll(instances));
  }

  // How high each box is, in each world.
  Floats Heights() const {
    const std::vector directions(origins.size(), Vec3{0, 0, -1});
    const Lidar lidar =
        Ok(scene.AddLidar({.pattern = RayTable{directions, origins}, .outputs = kLidarOutputs}));
    Floats heights = Ok(Ok(lidar.Render()).Read<float>("range"));
    for (float& each : heights) each = each == 0 ? 0 : 10 - each;
    return heights;
  }

  Scene scene;
  std::vector<Vec3> origins;
};

TEST_CASE("a narrow buffer covers the first things, and widens with its values") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Shelf shelf(session, 3, {.worlds = 2});
  const Array narrow = Ok(shelf.scene.WorldArray("sizes", 1));
  CHECK(narrow.shape == std::vector<uint64_t>{2, 1, 3});
  Ok(narrow.buffer.Write(std::array{Vec3{0.4, 0.4, 2}, Vec3{0.4, 0.4, 3}}));
  CheckNear(shelf.Heights(), {2, 1, 1, 3, 1, 1}, 1e-5);

  CHECK(Ok(shelf.scene.WorldArray("sizes", 2)).shape[1] == 2);
  CheckFails(narrow.buffer.Read<float>(), kFailedPrecondition, {"again"});
  CHECK(Ok(shelf.scene.WorldArray("sizes", 1)).shape[1] == 2);
  CHECK(Ok(shelf.scene.sizes()).shape[1] == 16);
  CHECK(Ok(shelf.scene.WorldArray("sizes", 1000)).shape[1] == 16);
  CheckNear(shelf.Heights(), {2, 1, 1, 3, 1, 1}, 1e-5);
}

TEST_CASE("deferred poses cover the first bodies, and outlive their worker") {
  ON_EVERY_ADAPTER(session);
  const Shelf shelf(session, 3, {.worlds = 2, .bodies = 3, .defer_poses = true});
  CHECK(shelf.scene.poses().size_bytes() == 0);
  CheckNear(shelf.Heights(), Floats(6, 1), 1e-5);
  Ok(Ok(shelf.scene.WorldArray("poses", 1)).buffer.Write(std::array{Pose{{0, 0, 1}}, Pose()}));
  CheckNear(shelf.Heights(), {2, 1, 1, 1, 1, 1}, 1e-5);

  const Array all = Ok(shelf.scene.WorldArray("poses"));
  CHECK(all.shape == std::vector<uint64_t>{2, 3, 7});
  Ok(all.WriteWorlds(std::array{Pose(), Pose(), Pose{{0, 0, 4}}}, std::array{1U}));
  Ok(session.Wait());
  KillWorker(session);
  CheckNear(shelf.Heights(), {2, 1, 1, 1, 1, 5}, 1e-5);

  CheckFails(Ok(session.CreateScene({})).WorldArray("poses"), kFailedPrecondition, {"defer_poses"});
  const Scene vast =
      Ok(session.CreateScene({.worlds = 4096, .bodies = 100'000, .defer_poses = true}));
  CheckFails(vast.WorldArray("poses"), kInvalidArgument, {"worlds x bodies", "409600000"});
}

TEST_CASE("sparse poses move a few instances, among few or many") {
  ON_EVERY_ADAPTER(session);
  const uint32_t boxes = GENERATE(4, 300);
  const Shelf shelf(session, boxes, {.worlds = 2, .bodies = 1});
  const Array sparse = Ok(shelf.scene.sparse_poses());
  std::vector<SparsePose> entries = Ok(sparse.buffer.Read<SparsePose>());
  REQUIRE(entries.size() == size_t{2} * kSparsePoseColumns);
  CHECK(entries.back().instance == -1);

  entries[1] = {0, {{0, 0, 1}}};
  entries[2] = {1'000'000, {{1, 0, 5}}};
  entries[3] = {3, {{2, 0, 2}}};  // Out of its own place, and over another.
  entries[4] = {3, {{3, 0, 7}}};
  entries.back() = {1, {{1, 0, kNan}}};
  Ok(sparse.buffer.Write(entries));
  Floats expected(size_t{2} * boxes, 1);
  expected[0] = 2;
  expected[2] = 3;
  expected[3] = expected[boxes + 1] = 0;
  CheckNear(shelf.Heights(), expected, 1e-5);
}

}  // namespace
}  // namespace kiln::testing
