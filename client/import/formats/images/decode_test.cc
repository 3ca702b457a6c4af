// client/python/images_test.py checks every format against other writers.

#include "client/import/formats/images/decode.h"

#include <cstdlib>

#include <catch2/generators/catch_generators.hpp>
#include <turbojpeg.h>

#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

absl::StatusOr<Image> Decoded(std::string_view bytes) {
  LoadContext context;
  KILN_ASSIGN_OR_RETURN(AnyImage image, DecodeImage(bytes, context));
  return ToEightBits(std::move(image), Transfer::kSrgb);
}

using absl::StatusCode;
using testing::CheckFails;
using testing::Ok;
using testing::Png;

// 16 x 32: red over blue.
std::string Jpeg(bool progressive) {
  std::vector<Rgba> pixels(256, testing::kRed);
  pixels.resize(512, testing::kBlue);
  tjhandle jpeg = tj3Init(TJINIT_COMPRESS);
  tj3Set(jpeg, TJPARAM_QUALITY, 100);
  tj3Set(jpeg, TJPARAM_SUBSAMP, TJSAMP_444);
  tj3Set(jpeg, TJPARAM_PROGRESSIVE, progressive ? 1 : 0);
  uint8_t* data = nullptr;
  size_t size = 0;
  REQUIRE(tj3Compress8(jpeg, pixels[0].data(), 16, 0, 32, TJPF_RGBA, &data, &size) == 0);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  tj3Free(data);
  tj3Destroy(jpeg);
  return bytes;
}

TEST_CASE("every kind of PNG gives the values that it stores, as RGBA") {
  using Pixels = std::vector<Rgba>;
  const auto decoded = [](const std::string& bytes) { return Ok(Decoded(bytes)).pixels; };
  const Pixels clear = {{1, 2, 3, 0}, {4, 5, 6, 7}};
  CHECK(decoded(Png(1, clear)) == clear);
  CHECK(decoded(Png<std::array<uint8_t, 3>>(1, {{1, 2, 3}}, PNG_FORMAT_RGB)) ==
        Pixels{{1, 2, 3, 255}});
  CHECK(decoded(Png<std::array<uint8_t, 2>>(1, {{9, 8}}, PNG_FORMAT_GA)) == Pixels{{9, 9, 9, 8}});
  // This one has 16 bits, and declares a gamma of 1.
  CHECK(decoded(Png<uint16_t>(1, {0x8080}, PNG_FORMAT_LINEAR_Y)) == Pixels{testing::kGrey});
}

TEST_CASE("a JPEG is read from its top row") {
  std::string bytes = Jpeg(/*progressive=*/GENERATE(false, true));
  SECTION("as it is") {}
  SECTION("with stray bytes before its end") { bytes.insert(bytes.size() - 2, 16, 'x'); }
  const Image image = Ok(Decoded(bytes));
  REQUIRE(std::pair(image.width, image.height) == std::pair(16U, 32U));
  const auto near = [](int a, int b) { return std::abs(a - b) <= 2; };
  CHECK(std::ranges::equal(image.pixels.front(), testing::kRed, near));
  CHECK(std::ranges::equal(image.pixels.back(), testing::kBlue, near));
}

TEST_CASE("floats are rounded to the encoding that their map needs") {
  const ImageOf<float> image = {.width = 1, .height = 1, .pixels = {{0.2, 7, NAN, 0.2}}};
  CHECK(ToEightBits(image, Transfer::kSrgb).pixels[0] == Rgba{124, 255, 0, 51});
  CHECK(ToEightBits(image, Transfer::kLinear).pixels[0] == Rgba{51, 255, 0, 51});
}

TEST_CASE("a bad image is refused, with the cause") {
  const std::string png = Png(2, testing::FourColors());
  const std::string jpeg = Jpeg(/*progressive=*/false);
  // Its frame header has the height and the width, after a length and a precision.
  const std::string vast = std::string(jpeg).replace(jpeg.find("\xFF\xC0") + 5, 4, "NNNN");
  const auto [bytes, cause] = GENERATE_REF(table<std::string, std::string>({
      {"<svg/>", "none of PNG, JPEG"},
      {png.substr(0, 20), "cut short"},
      {png.substr(0, png.size() - 20), "cut short"},
      {jpeg.substr(0, 2), "JPEG"},
      {jpeg.substr(0, jpeg.size() - 8), "Premature end"},
      {jpeg.substr(0, jpeg.find("\xFF\xDA") + 20) + "\xFF\xD9", "premature end of data segment"},
      {vast, "20046x20046, but the limits are 16384 pixels a side"},
      {Png(16385, std::vector<Rgba>(16385)), "16385x1"},
  }));
  CheckFails(Decoded(bytes), StatusCode::kInvalidArgument, {cause});
}

}  // namespace
}  // namespace kiln
