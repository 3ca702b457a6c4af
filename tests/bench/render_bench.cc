// render_bench SCENE [ADAPTER]: times the scene that export_g1.py wrote, through a private daemon,
// and checks every pixel against Embree.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/kiln.h"
#include "tests/reference/scene_data.h"

namespace kiln::testing {
namespace {

using Clock = std::chrono::steady_clock;

// Each row casts as many rays: larger pictures are drawn in fewer worlds.
constexpr std::array<uint32_t, 3> kSides = {64, 128, 256};
constexpr int kWarmUpFrames = 3;
constexpr int kTimedFrames = 21;
constexpr double kLeastAgreement = 0.999;

template <typename Element>
std::vector<Element> ReadArray(std::istream& file) {
  uint64_t size_bytes = 0;
  file.read(reinterpret_cast<char*>(&size_bytes), sizeof size_bytes);
  std::vector<Element> array(size_bytes / sizeof(Element));
  file.read(reinterpret_cast<char*>(array.data()),
            static_cast<std::streamsize>(std::span(array).size_bytes()));
  return array;
}

absl::StatusOr<SceneData> ReadScene(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto counts = ReadArray<uint32_t>(file);
  if (counts.size() != 2) return InvalidArgument("{} is not a file of export_g1.py", path);
  SceneData data = {.worlds = counts[0], .bodies = counts[1], .poses = ReadArray<Pose>(file)};
  for (const auto& floor : ReadArray<std::array<float, 2>>(file)) {
    data.instances.emplace_back(Plane{floor}, InstanceOptions{.body = 0});
  }
  for (uint32_t body = 1; body + 1 < data.bodies; ++body) {
    data.instances.emplace_back(data.meshes.size(), InstanceOptions{.body = body});
    data.meshes.push_back({ReadArray<Vec3>(file), ReadArray<Triangle>(file)});
  }
  if (!file) return InvalidArgument("{} ends too soon", path);
  data.camera = {
      .fov_y_degrees = 55, .body = data.bodies - 1, .quat_wxyz = {{1, 0, 0, 0}}, .near = 0.01F};
  return data;
}

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

absl::Status TimeCamera(const Scene& scene, const CameraOptions& options,
                        const Pictures& reference) {
  KILN_ASSIGN_OR_RETURN(const Camera camera, scene.AddCamera(options));
  std::vector<double> client_ms;
  std::vector<double> device_ms;
  for (int frame = -kWarmUpFrames; frame < kTimedFrames; ++frame) {
    const Clock::time_point start = Clock::now();
    KILN_ASSIGN_OR_RETURN(const Frame drawn, camera.Render({.timed = true}));
    KILN_ASSIGN_OR_RETURN(const Completion done, drawn.Wait());
    if (frame < 0) continue;
    client_ms.push_back(MillisecondsSince(start));
    device_ms.push_back(static_cast<double>(done.device_ns.value_or(0)) / 1e6);
  }
  KILN_ASSIGN_OR_RETURN(const auto depth, camera.outputs().front().buffer.Read<float>());
  const double agreement = DepthAgreement(depth, reference.depth);
  std::cout << Format(
      "  {:<20} {:8.3f} ms ({:.3f} on the device) {:10.0f} frames/s  {:.4f}% agree\n",
      options.outputs.size() == 1 ? "depth" : "depth, color, label", Median(client_ms),
      Median(device_ms), scene.worlds() / Median(client_ms) * 1e3, agreement * 100);
  if (agreement < kLeastAgreement) return Internal("the depth does not agree with Embree's");
  return absl::OkStatus();
}

absl::Status Run(const std::string& path, const std::string& adapter) {
  KILN_ASSIGN_OR_RETURN(SceneData data, ReadScene(path));
  KILN_ASSIGN_OR_RETURN(const LocalDaemon daemon, LocalDaemon::Start());
  KILN_ASSIGN_OR_RETURN(const Session session,
                        Connect({.address = daemon.address(), .adapter = adapter}));
  std::cout << Format("{}, driver {}\n", session.adapter().name(),
                      session.adapter().driver_version());

  const uint64_t rays = uint64_t{data.worlds} * kSides.front() * kSides.front();
  for (const uint32_t side : kSides) {
    data.camera.width = data.camera.height = side;
    data.worlds = std::max<uint64_t>(rays / side / side, 1);
    data.poses.resize(size_t{data.worlds} * data.bodies);
    const Clock::time_point start = Clock::now();
    const Pictures reference = CastWithEmbree(data);
    std::cout << Format("{} worlds at {}x{} (Embree on the CPU, with its trees: {:.0f} ms)\n",
                        data.worlds, side, side, MillisecondsSince(start));
    KILN_ASSIGN_OR_RETURN(const Scene scene, CreateScene(session, data));
    for (const auto& outputs :
         std::vector<std::vector<std::string>>{{"depth"}, {"depth", "color", "label"}}) {
      data.camera.outputs = outputs;
      KILN_RETURN_IF_ERROR(TimeCamera(scene, data.camera, reference));
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace kiln::testing

int main(int argc, char** argv) {
  const absl::Status status = argc < 2 || argc > 3
                                  ? kiln::InvalidArgument("usage: render_bench SCENE [ADAPTER]")
                                  : kiln::testing::Run(argv[1], argc == 3 ? argv[2] : "");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
