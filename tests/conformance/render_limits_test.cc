// The renderer at great sizes, over many lifetimes, and on a machine with no graphics driver.

#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

std::filesystem::path WorkerFile(const Session& session, std::string_view name) {
  return Format("/proc/{}/{}", ListingOf(session).worker_process, name);
}

TEST_CASE("a scene that grows is at last refused by a limit's name, and the daemon goes on") {
  ON_EVERY_ADAPTER(session);
  const auto draw = [&](uint32_t worlds) -> absl::StatusOr<Labels> {
    KILN_ASSIGN_OR_RETURN(const Scene scene, session.CreateScene({.worlds = worlds}));
    KILN_RETURN_IF_ERROR(scene.AddPlane({.label = 1}).status());
    KILN_ASSIGN_OR_RETURN(const Frame frame, Probe(scene).RenderWorlds(std::array{worlds - 1}));
    return frame.Read<int32_t>("label");
  };
  const uint32_t many = RunsOnHost(session) ? 4760 : 476'000;
  for (const uint32_t worlds : {476U, many}) CHECK(Ok(draw(worlds)).back() == 1);
  CheckFails(draw(476'000'000), kResourceExhausted, {"worlds is 476000000", "16777216"});
  const auto add_large_camera = [&](uint32_t worlds) {
    return Ok(session.CreateScene({.worlds = worlds}))
        .AddCamera({.width = 4096, .height = 4096, .outputs = {"normal"}});
  };
  CheckFails(add_large_camera(1 << 12), kResourceExhausted, {"memory"});
  CheckFails(add_large_camera(1 << 13), kResourceExhausted, {"--max-pixels"});
  CHECK(Ok(draw(1)) == Labels{1});
}

TEST_CASE("the last world of an output above 2^31 bytes is right") {
  ON_EVERY_ADAPTER(session);
  if (RunsOnHost(session)) SKIP("without is_gpu, it takes 2 GiB and many seconds");
  constexpr uint32_t kSide = 128;
  constexpr uint32_t kWorlds = 11'000;
  const Scene scene = Ok(session.CreateScene({.worlds = kWorlds}));
  Ok(scene.AddPlane());
  const Camera camera = Ok(scene.AddCamera(
      {.width = kSide, .height = kSide, .position = {0, 0, 1}, .outputs = {"normal"}}));
  const Buffer normals = Ok(Ok(camera.RenderWorlds(std::array{kWorlds - 1})).Find("normal")).buffer;
  std::vector<Vec3> last(size_t{kSide} * kSide);
  const std::span bytes = std::as_writable_bytes(std::span(last));
  REQUIRE(normals.size_bytes() - bytes.size() > uint64_t{1} << 31);
  Ok(normals.ReadBytes(bytes, {.offset = normals.size_bytes() - bytes.size()}));
  CheckNear(last, std::vector(last.size(), Point(0, 0, 1)), 1e-6);
}

TEST_CASE("a thousand scenes, and a client that leaves in mid frame, leave nothing behind") {
  ON_EVERY_ADAPTER(session);
  const auto cycle = [](const Session& in) {
    const Scene scene = Ok(in.CreateScene({}));
    Ok(scene.AddMesh(Tile(in), {.label = 1, .material = Ok(in.CreateMaterial())}));
    Ok(scene.colors());
    return Ok(Probe(scene).Render());
  };
  const auto descriptors = [&] {
    Ok(session.Wait());
    Ok(session.GetStatistics());
    return std::distance(std::filesystem::directory_iterator(WorkerFile(session, "fd")), {});
  };
  // Compilers, which the worker keeps, have descriptors too.
  Ok(cycle(session).Wait());
  Showroom(session, 64).Draw();
  const auto before = descriptors();
  {
    const Session leaver = Open(target);
    const Showroom room(leaver, 64);
    Ok(room.camera.Render());
    Ok(leaver.GetStatistics());  // The frame has now been started.
  }
  size_t right = 0;
  for (int i = 0; i < 1000; ++i) right += Ok(cycle(session).Read<int32_t>("label"))[0] == 1 ? 1 : 0;
  CHECK(right == 1000);
  CHECK(descriptors() <= before);
  CHECK(Ok(session.GetStatistics()).used_bytes == 0);
}

TEST_CASE("rendering loads no graphics library") {
  ON_EVERY_ADAPTER(session);
  Showroom(session, 1).Draw();
  std::ifstream file(WorkerFile(session, "maps"));
  const std::string maps(std::istreambuf_iterator<char>(file), {});
  REQUIRE(maps.contains("libc"));
  for (const char* library :
       {"libvulkan", "libGL", "libEGL", "libOpenGL", "libnvoptix", "libX11"}) {
    CAPTURE(library);
    CHECK(!maps.contains(library));
  }
}

}  // namespace
}  // namespace kiln::testing
