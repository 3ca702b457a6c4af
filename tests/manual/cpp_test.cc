// Runs the C++ blocks of docs/, a page to a case, and checks what they leave behind.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <source_location>
#include <string>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "client/cpp/kiln.h"
#include "client/import/model.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/status_matchers.h"

namespace kiln::testing {
namespace {

// Ends the case at a failure, and names the page's line.
class MustSucceed {
 public:
  explicit MustSucceed(std::source_location place = std::source_location::current())
      : place_(place) {}

  void operator<<(const absl::Status& status) const {
    INFO(place_.file_name() << ':' << place_.line());
    Ok(status);
  }
  template <typename T>
  void operator<<(const absl::StatusOr<T>& result) const {
    *this << result.status();
  }

 private:
  std::source_location place_;
};

std::string FirstBlock(const std::string& path, const std::string& language) {
  std::ifstream page(path);
  std::string line;
  while (std::getline(page, line) && line != "```" + language) continue;
  std::string source;
  std::getline(page, source, '`');
  return source;
}

TEST_CASE("the examples of client.md run") {
  const std::string source = FirstBlock("docs/kernels.md", "slang");
#include "tests/manual/client_md.inc"

  std::vector<float> expected(1000);
  std::ranges::fill_n(expected.begin(), 100, 1.0F);
  expected[2] = 2;
  expected[3] = 3;
  CHECK(Ok(values) == expected);
  CHECK(Ok(texel->Read<uint8_t>()) == std::vector<uint8_t>(4, 200));
  CHECK(device_ns.has_value());
  Ok(ns);
  REQUIRE(times.size() == 1);
  CHECK(times[0].label == "saxpy");
  CHECK(Ok(x->Read<float>()) == std::vector<float>(1000));
  CHECK(Ok(done->Read<uint8_t>())[996] == 1);
  CHECK(Ok(memory).device.used_bytes >= 8000);
  Ok(route);

  // Three launches added 2, 3 and 2 times x to zeros.
  std::ranges::fill(expected, 7.0F);
  expected[2] = 14;
  expected[3] = 21;
  CHECK(Ok(there->Read<float>()) == expected);
}

TEST_CASE("the examples of sharing.md run") {
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "cpu"}}));
  const ScopedVariable address("KILN_ADDRESS", daemon.address().c_str());
#include "tests/manual/sharing_md.inc"

  CHECK(std::ranges::count(values, 1.0F) == 4096);
  CHECK(data[5] == 0);
  data[5] = 9;
  CHECK(Ok(on_device->Read<float>())[5] == 9);
  CHECK(Ok(Ok(session->FindTexture(key)).found.value().Read<uint8_t>()) == pixels);
}

TEST_CASE("the example of robots.md runs") {
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "cpu"}}));
  const auto session = Connect({.address = daemon.address()});
  std::ofstream("arm.urdf") << FirstBlock("docs/robots.md", "xml");
  const absl::Cleanup remove = [] { std::filesystem::remove("arm.urdf"); };
#include "tests/manual/robots_md.inc"

  CHECK(Ok(parts).size() == 2);
  // The forearm lies along X in the first world, and along Y in the second.
  const Camera camera = Ok(
      scene->AddCamera({.width = 1, .height = 1, .position = {0, 0.9, 1}, .outputs = {"depth"}}));
  const std::vector<float> depths = Ok(Ok(camera.Render()).Read<float>("depth"));
  CHECK(depths.at(0) == 0);
  CHECK(std::abs(depths.at(1) - 0.85) < 1e-5);
}

TEST_CASE("the example of sensors.md runs") {
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "cpu"}}));
  const auto session = Connect({.address = daemon.address()});
#include "tests/manual/sensors_md.inc"

  // The camera is sqrt(5) from the origin, and its axis meets the capsule 0.1 short of that in Y.
  const std::vector<float> depths = Ok(depth);
  const auto middle = [&](size_t world) { return depths.at((world * 64 + 32) * 64 + 32); };
  CHECK(std::abs(middle(0) - std::sqrt(5.0) * 0.95) < 0.02);
  CHECK(std::abs(middle(3) - std::sqrt(5.0)) < 0.05);
  CHECK(Ok(Ok(Ok(lidar).Render()).Read<float>("range")).size() == 4UZ * 3 * 360);
}

}  // namespace
}  // namespace kiln::testing
