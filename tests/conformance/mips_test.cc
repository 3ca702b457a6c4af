// How a texture's levels follow each other.

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

constexpr std::string_view kFlood = R"(
[shader("compute")] [numthreads(1, 1, 1)]
void flood(uint3 id : SV_DispatchThreadID, uniform float value, RWTexture2D<float> image) {
  image[id.xy] = value;
})";

// Sampling reads the hardware's copy, where there is one.
constexpr std::string_view kSampleLevels = R"(
[shader("compute")] [numthreads(1, 1, 1)]
void sample_levels(uint3 id : SV_DispatchThreadID, Sampler2D<float> image,
                   RWStructuredBuffer<float> values) {
  values[id.x] = image.SampleLevel(float2(0.5), id.x);
})";

Texture PyramidOf(const Session& session, TextureOptions options,
                  ChannelType type = ChannelType::kFloat32) {
  options.levels = TextureOptions::kAllLevels;
  options.channel_type = type;
  options.channels = 1;
  return Ok(session.CreateTexture(options));
}

TEST_CASE("levels follow writes, copies and stores until they are given, and after a restart") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel flood = Ok(Compile(session, kFlood));
  const Kernel sample = Ok(Compile(session, kSampleLevels));
  const Texture texture = PyramidOf(session, {.width = 8, .height = 8});
  const Buffer values = Ok(session.CreateBuffer(4 * sizeof(float)));
  const auto levels = [&] {
    Ok(session.Dispatch(sample, {4}, {{"image", texture}, {"values", values}}));
    return Ok(values.Read<float>());
  };
  Ok(texture.Write(Floats(64, 1)));
  CHECK(levels() == Floats{1, 1, 1, 1});
  Ok(session.CopyToTexture(Ok(session.CreateBufferFrom(Floats(64, 2))), texture));
  CHECK(levels() == Floats{2, 2, 2, 2});

  Capture capture = Ok(session.BeginCapture());
  Ok(session.Dispatch(flood, {8, 8}, {{"value", 3}, {"image", texture}}, {.label = "flood"}));
  const Graph graph = Ok(capture.End());
  Ok(graph.Launch());
  CHECK(levels() == Floats{3, 3, 3, 3});
  Ok(texture.Write(Floats(4, 4), {.level = 2}));
  CHECK(levels() == Floats{3, 3, 4, 4});
  Ok(graph.LaunchWith({{"flood", {{"value", 5}}}}));
  CHECK(levels() == Floats{5, 5, 4, 4});

  KillWorker(session);
  Ok(graph.Launch());
  CHECK(levels() == Floats{3, 3, 4, 4});
  Ok(session.Dispatch(flood, {4, 4}, {{"value", 6}, {"image", texture.Level(1)}}));
  Ok(texture.Write(Floats(64, 7)));
  CHECK(levels() == Floats{7, 6, 4, 4});

  Ok(session.GenerateMips(texture));
  CHECK(levels() == Floats{7, 7, 7, 7});
  Ok(graph.Launch());
  CHECK(levels() == Floats{3, 3, 3, 3});
}

TEST_CASE("each layer follows by itself, and a slice changes all that covers it") {
  ON_EVERY_ADAPTER(session);
  const Texture array = PyramidOf(session, {.width = 2, .height = 1, .layers = 3});
  Ok(array.Write(Floats{9}, {.level = 1, .layer = 1}));
  Ok(array.Write(Floats{1, 3, 5, 7, 9, 11}));
  CHECK(Ok(array.Read<float>({.level = 1})) == Floats{2, 9, 10});
  Ok(array.Write(Floats{0, 8}, {.layer = 2}));
  CHECK(Ok(array.Read<float>({.level = 1})) == Floats{2, 9, 4});

  // The middle slice is a fifth of each of the next level's two.
  const Texture volume = PyramidOf(session, {.width = 1, .height = 1, .depth = 5});
  Ok(volume.Write(Floats{10}, {.layer = 2}));
  Ok(volume.Write(Floats{20}, {.layer = 4}));
  CheckNear(Ok(volume.Read<float>({.level = 1})), {2, 10}, 1e-5);
  CheckNear(Ok(volume.Read<float>({.level = 2})), {6}, 1e-5);
}

TEST_CASE("a level of integers has those at its texels' centres, bit for bit") {
  ON_EVERY_ADAPTER(session);
  // As floats: a signalling NaN, a denormal, and -0.
  const Texture words = PyramidOf(session, {.width = 6, .height = 1}, ChannelType::kUint32);
  Ok(words.Write(std::array{7U, 0x7F800001U, 7U, 1U, 7U, 0x80000000U}));
  CHECK(Ok(words.Read<uint32_t>({.level = 1})) == std::vector{0x7F800001U, 1U, 0x80000000U});
  CHECK(Ok(words.Read<uint32_t>({.level = 2})) == std::vector{1U});

  const Texture bytes = PyramidOf(session, {.width = 256, .height = 2}, ChannelType::kInt8);
  std::vector<uint8_t> odd(128);
  for (const int first : {0, 1}) {
    std::vector<uint8_t> texels(512);
    std::ranges::iota(texels, first);
    Ok(bytes.Write(texels));
    for (size_t i = 0; i < odd.size(); ++i) odd[i] = texels[256 + (2 * i) + 1];
    CHECK(Ok(bytes.Read<uint8_t>({.level = 1})) == odd);
  }
}

}  // namespace
}  // namespace kiln::testing
