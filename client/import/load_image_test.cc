#include "client/import/load_image.h"

#include <cmath>

#include "client/cpp/kiln.h"
#include "client/import/reader/test_files.h"
#include "client/import/test_daemon.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

TEST_CASE("an image becomes a texture that is as precise as its file") {
  using testing::Ok;
  const Session session = Ok(Connect({.address = testing::SharedDaemon().address()}));
  const auto bytes = testing::WriteFile("bytes.png", testing::Png(2, testing::FourColors()));
  const Texture colors = Ok(LoadImage(session, bytes));
  CHECK(colors.options().channel_type == ChannelType::kSrgb8);
  CHECK(colors.options().levels == 2);
  CHECK(Ok(colors.Read<Rgba>()) == testing::FourColors());

  const auto deep =
      testing::WriteFile("deep.png", testing::Png<uint16_t>(1, {32769}, PNG_FORMAT_LINEAR_Y));
  CHECK(Ok(Ok(LoadImage(session, deep, {.srgb = false})).Read<float>())[0] == 32769 / 65535.0F);
  CHECK(std::abs(Ok(Ok(LoadImage(session, deep)).Read<float>())[0] - 0.21406) < 1e-4);
  testing::CheckFails(LoadImage(session, "gone.png"), absl::StatusCode::kNotFound, {"gone.png"});
}

}  // namespace
}  // namespace kiln
