#include <chrono>
#include <future>
#include <numeric>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

// The daemon outlives each test case, so each needs keys of its own.
Digest FreshKey() {
  static int count = 0;
  return DigestOf(std::to_string(++count));
}

// A square about the origin at `height`, over which U and V run from 0 to 1.
Mesh SharedSquare(const Session& session, AssetKey key, float height) {
  const std::vector<Vec3> vertices = {
      {-1, -1, height}, {1, -1, height}, {1, 1, height}, {-1, 1, height}};
  const std::vector<Triangle> triangles = {{0, 1, 2}, {0, 2, 3}};
  const std::vector<Vec2> uvs = {{0, 1}, {1, 1}, {1, 0}, {0, 0}};
  return Ok(
      session.CreateSharedMesh(key, {.vertices = vertices, .triangles = triangles, .uvs = uvs}));
}

// Every byte is `value`.
absl::StatusOr<Texture> SharedGrey(const Session& session, AssetKey key, uint8_t value,
                                   uint32_t side = 2) {
  const Bytes texels(size_t{4} * side * side, value);
  return session.CreateSharedTexture(key, std::as_bytes(std::span(texels)),
                                     {.width = side, .height = side, .label = "grey"});
}

// Only the scene holds the two.
Camera ProbeOf(const Session& session, const Mesh& mesh, const Texture& texture) {
  const Scene scene = Ok(session.CreateScene({.worlds = 1}));
  const Material material = Ok(session.CreateMaterial({.base_color_map = TextureMap{texture}}));
  Ok(scene.Add(mesh, {.position = {0.2, -0.1, 0}, .material = material}));
  CameraOptions camera = Overhead(1, 1, /*height_metres=*/0.1F);
  camera.outputs = kCameraOutputs;
  return Ok(scene.AddCamera(camera));
}

Camera ProbeOf(const Session& session, AssetKey key) {
  return ProbeOf(session, Ok(session.FindMesh(key)).found.value(),
                 Ok(session.FindTexture(key)).found.value());
}

void CheckSees(const Camera& probe, float height, uint8_t grey) {
  const Shot shot = Shoot(probe);
  CheckNear(shot.depth, {10 - height}, 1e-4);
  CheckColors(shot.albedo, {Point(grey / 255.0)});
}

// A daemon of one adapter, whose memory no other test has used.
class OwnDaemon {
 public:
  OwnDaemon(const Target& target, std::vector<std::string> flags)
      : adapter_(target.adapter), daemon_(Start(std::move(flags))) {}

  Session Open() const { return Ok(Connect({.address = daemon_.address(), .adapter = adapter_})); }
  AdapterLoad Load() const {
    return Ok(ListAdapters(daemon_.address())).adapters.at(0).load.value();
  }
  std::vector<SessionSummary> Sessions() const {
    return Ok(ListSessions(daemon_.address())).sessions;
  }

 private:
  LocalDaemon Start(std::vector<std::string> flags) const {
    flags.append_range(std::vector<std::string>{"--adapters", adapter_, "--log-level", "off",
                                                "--cache-folder", CacheFolder()});
    return StartDaemon(flags);
  }

  std::string adapter_;
  LocalDaemon daemon_;
};

TEST_CASE("another session finds a shared mesh and texture after their maker has gone",
          "[shared]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Digest key = FreshKey();
  {
    const Session maker = Open(target);
    const Lookup<Mesh> missing = Ok(maker.FindMesh(key));
    CHECK((!missing.found && missing.claim));
    const Mesh mesh = SharedSquare(maker, key, 3);
    CHECK_FALSE(Ok(maker.FindTexture(key)).found);
    CheckSees(ProbeOf(maker, mesh, Ok(SharedGrey(maker, key, 100))), 3, 100);
  }
  CheckSees(ProbeOf(session, key), 3, 100);
  // The first to make one decides what the key stands for.
  CheckSees(ProbeOf(session, SharedSquare(session, key, 5), Ok(SharedGrey(session, key, 7))), 3,
            100);
  CheckFails(SharedGrey(session, key, 7, /*side=*/4), kInvalidArgument,
             {"'grey'", "another shape"});

  // A Unix user is not whoever calls over TCP.
  const Session stranger = Open({.adapter = target.adapter, .remote = !target.remote});
  CHECK_FALSE(Ok(stranger.FindMesh(key)).found);
  CHECK_FALSE(Ok(stranger.FindTexture(key)).found);
  CheckSees(ProbeOf(stranger, SharedSquare(stranger, key, 5), Ok(SharedGrey(stranger, key, 7))), 5,
            7);
  CheckSees(ProbeOf(session, key), 3, 100);
}

TEST_CASE("a shared texture has its mip levels, and nothing can write it", "[shared]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Digest key = FreshKey();
  Floats texels(2 * 2 * 6);
  std::ranges::iota(texels, 0);
  const Session maker = Open(target);
  const Texture made = Ok(maker.CreateSharedTexture(key, std::as_bytes(std::span(texels)),
                                                    {.width = 2,
                                                     .height = 2,
                                                     .layers = 6,
                                                     .levels = TextureOptions::kAllLevels,
                                                     .channel_type = ChannelType::kFloat32,
                                                     .channels = 1,
                                                     .label = "cube"}));
  const Texture cube = Ok(session.FindTexture(key)).found.value();
  CHECK(cube.options().layers == 6);
  CHECK(cube.options().levels == 2);
  CHECK(cube.uses_sampler_hardware() == session.adapter().texture_hardware);
  CHECK(Ok(cube.Read<float>({.level = 1})) == Floats{1.5, 5.5, 9.5, 13.5, 17.5, 21.5});

  const Buffer zeros = Ok(session.CreateBuffer(texels.size() * sizeof(float)));
  const Kernel store = Ok(Compile(session, R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void store(RWTexture2DArray<float> image) { image[uint3(0)] = 9; })"));
  for (const absl::Status& status :
       {made.Write(texels), cube.Write(texels), session.CopyToTexture(zeros, cube).status(),
        session.GenerateMips(cube).status(),
        Ok(session.Dispatch(store, {1}, {{"image", cube}})).Wait().status()}) {
    CheckFails(status, kInvalidArgument, {"'cube' is shared"});
  }
  CHECK(Ok(cube.Read<float>()) == texels);
}

TEST_CASE("a shared asset's key and data are checked", "[shared]") {
  ON_EVERY_ADAPTER(session);
  const std::vector<std::byte> long_key(65);
  CheckFails(session.FindMesh(long_key), kInvalidArgument, {"64 bytes, not 65"});
  CheckFails(SharedGrey(session, long_key, 1), kInvalidArgument, {"64 bytes, not 65"});
  CheckFails(session.CreateSharedMesh({}, {}), kInvalidArgument, {"64 bytes, not 0"});

  const Digest key = FreshKey();
  CheckFails(session.CreateSharedTexture(key, long_key, {.width = 4, .height = 4}),
             kInvalidArgument, {"65 bytes", "first level has 64"});
  const std::vector<Vec3> vertices(3);
  const std::vector<Triangle> triangles = {{0, 1, 3}};
  CheckFails(session.CreateSharedMesh(key, {vertices, triangles}), kInvalidArgument);
  CHECK_FALSE(Ok(session.FindMesh(key)).found);
  CHECK_FALSE(Ok(session.FindTexture(key)).found);
  CHECK(Ok(session.GetMemory()).device.shared_bytes == 0);
}

TEST_CASE("shared assets outlive a killed worker, and their maker", "[shared]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Digest key = FreshKey();
  std::optional<Session> maker = Open(target);
  SharedSquare(*maker, key, 2);
  Ok(SharedGrey(*maker, key, 60));
  const Session other = Open(target);
  const Camera mine = ProbeOf(session, key);
  const Camera theirs = ProbeOf(other, key);
  const Digest claimed_key = FreshKey();
  const Lookup<Mesh> claimed = Ok(session.FindMesh(claimed_key));
  maker.reset();
  const uint64_t shared_bytes = Ok(session.GetMemory()).device.shared_bytes;
  CHECK(shared_bytes > 0);

  for (int round = 0; round < 2; ++round) {
    KillWorker(session);
    const Session newcomer = Open(target);
    // New ones must not be given the old ones' memory.
    const Digest new_key = FreshKey();
    CheckSees(ProbeOf(newcomer, SharedSquare(newcomer, new_key, 7),
                      Ok(SharedGrey(newcomer, new_key, 200))),
              7, 200);
    CheckSees(ProbeOf(newcomer, key), 2, 60);
    CheckSees(mine, 2, 60);
    CheckSees(theirs, 2, 60);
    CHECK(Ok(session.GetMemory()).device.shared_bytes == shared_bytes);
    CHECK(Ok(newcomer.FindMesh(claimed_key)).claim);
  }
}

TEST_CASE("of sessions that look for one key at once, one makes it", "[shared]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Digest key = FreshKey();
  const bool ends_its_session = GENERATE(false, true);
  Session first = Open(target);
  std::optional<KeyClaim> abandoned = Ok(first.FindTexture(key)).claim;

  constexpr int kRivals = 4;
  std::vector<Session> rivals;
  while (rivals.size() < kRivals) rivals.push_back(Open(target));
  std::vector<std::future<absl::StatusOr<bool>>> has_made;
  has_made.reserve(kRivals);
  for (const Session& rival : rivals) {
    has_made.push_back(std::async(std::launch::async, [&] -> absl::StatusOr<bool> {
      KILN_ASSIGN_OR_RETURN(const Lookup<Texture> lookup, rival.FindTexture(key));
      if (!lookup.found) KILN_RETURN_IF_ERROR(SharedGrey(rival, key, 9).status());
      return !lookup.found;
    }));
  }
  // A session never waits for its own claim.
  CHECK(Ok(first.FindTexture(key)).claim);
  if (ends_its_session) first.Abort();
  abandoned.reset();
  int makers = 0;
  for (auto& each : has_made) makers += Ok(each.get()) ? 1 : 0;
  CHECK(makers == 1);
  CHECK(Ok(Ok(session.FindTexture(key)).found.value().Read<uint8_t>()) == Bytes(16, 9));
}

TEST_CASE("shared memory is held once, and counts against each user's limit", "[shared]") {
  const OwnDaemon daemon(GENERATE(from_range(Targets(/*remote_too=*/false))),
                         {"--session-memory-limit", "10MiB"});
  const Session maker = daemon.Open();
  const Session user = daemon.Open();
  const Digest key = FreshKey();
  const Texture made = Ok(SharedGrey(maker, key, 1, /*side=*/1024));
  const uint64_t held_bytes = Ok(user.GetMemory()).device.held_bytes;
  CHECK(held_bytes == (made.uses_sampler_hardware() ? 8 : 4) * kMebibyte);
  {
    const Lookup<Texture> once = Ok(user.FindTexture(key));
    const Lookup<Texture> twice = Ok(user.FindTexture(key));
    CHECK(Ok(user.GetMemory()).device.held_bytes == held_bytes);
    CHECK(Ok(user.GetMemory()).device.shared_bytes == 4 * kMebibyte);
    CHECK(daemon.Load().shared_bytes == 4 * kMebibyte);
    CHECK(daemon.Load().device_bytes == 4 * kMebibyte);
    for (const SessionSummary& each : daemon.Sessions()) {
      CHECK(each.shared_bytes == 4 * kMebibyte);
      CHECK(each.device_bytes == 0);
    }
    CheckFails(user.CreateBuffer(8 * kMebibyte), kResourceExhausted, {"--session-memory-limit"});
  }
  const Buffer large = Ok(user.CreateBuffer(8 * kMebibyte));
  CheckFails(user.FindTexture(key), kResourceExhausted, {"--session-memory-limit"});
}

TEST_CASE("unused assets give way to whatever needs their memory", "[shared]") {
  const OwnDaemon daemon(GENERATE(from_range(Targets(/*remote_too=*/false))),
                         {"--memory-limit", "32MiB"});
  const Session session = daemon.Open();
  const Digest used_key = FreshKey();
  const Texture used = Ok(SharedGrey(session, used_key, 1, /*side=*/1024));
  Digest key = {};
  for (int i = 0; i < 10; ++i) {
    key = FreshKey();
    CHECK(Ok(SharedGrey(session, key, 2, /*side=*/1024)).uses_sampler_hardware() ==
          session.adapter().texture_hardware);
  }
  CHECK(Ok(session.FindTexture(key)).found);
  Ok(session.CreateBuffer(24 * kMebibyte));
  CHECK_FALSE(Ok(session.FindTexture(key)).found);
  CHECK((Ok(used.Read<uint8_t>()) == Bytes(4 * kMebibyte, 1)));
}

TEST_CASE("unused assets are kept up to a size, the newest first", "[shared]") {
  // Each small one counts as 64 KiB.
  const OwnDaemon daemon(GENERATE(from_range(Targets(/*remote_too=*/false))),
                         {"--unused-asset-limit", "128KiB"});
  const Session session = daemon.Open();
  const std::vector keys = {FreshKey(), FreshKey(), FreshKey()};
  SharedSquare(session, keys[0], 0);
  SharedSquare(session, keys[1], 0);
  CHECK(Ok(session.FindMesh(keys[0])).found);
  SharedSquare(session, keys[2], 0);
  CHECK_FALSE(Ok(session.FindMesh(keys[1])).found);
  CHECK(Ok(session.FindMesh(keys[0])).found);
  CHECK(Ok(session.FindMesh(keys[2])).found);
}

TEST_CASE("after a while, an idle adapter holds nothing of unused assets", "[shared]") {
  const OwnDaemon daemon(GENERATE(from_range(Targets(/*remote_too=*/false))),
                         {"--unused-asset-timeout", "1"});
  const Digest key = FreshKey();
  {
    const Session maker = daemon.Open();
    SharedSquare(maker, key, 0);
    Ok(SharedGrey(maker, key, 1));
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (daemon.Load().device_bytes != 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  const Session session = daemon.Open();
  CHECK(Ok(session.GetMemory()).device.held_bytes == 0);
  CHECK_FALSE(Ok(session.FindMesh(key)).found);
}

}  // namespace
}  // namespace kiln::testing
