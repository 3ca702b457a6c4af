// The kinds of argument beyond plain values and whole buffers.

#include <cmath>
#include <numeric>
#include <vector>

#include <catch2/matchers/catch_matchers_vector.hpp>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

using Floats = std::vector<float>;

BufferArgument Part(const Buffer& buffer, uint64_t offset,
                    std::optional<uint64_t> size_bytes = {}) {
  return {.buffer = BufferHandle{buffer.handle()}, .offset = offset, .size_bytes = size_bytes};
}

BufferArgument ReadOnly(const Buffer& buffer) {
  return {.buffer = BufferHandle{buffer.handle()}, .read_only = true};
}

TEST_CASE("a range of a buffer is all that its kernel sees") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer data = Ok(session.CreateBufferFrom(Floats{1, 2, 3, 4, 5, 6}, "data"));
  const auto run = [&](uint32_t n, const BufferArgument& y) {
    return Ok(session.Dispatch(saxpy, {n}, {{"a", 10}, {"n", n}, {"x", Part(data, 12)}, {"y", y}}))
        .Wait();
  };
  Ok(run(2, Part(data, 4, 8)));
  CHECK(Ok(data.Read<float>()) == Floats{1, 42, 53, 4, 5, 6});
  CheckFails(run(2, Part(data, 0, 4)), kOutOfRange, {"out of bounds"});
  CHECK(Ok(data.Read<float>())[1] == 42);

  CheckFails(run(1, Part(data, 2, 4)), kInvalidArgument, {"'y'", "offset 2", "multiple of 4"});
  CheckFails(run(1, Part(data, 4, 6)), kInvalidArgument, {"'y'", "6 bytes", "4-byte"});
  CheckFails(run(1, Part(data, 16, 12)), kOutOfRange, {"'y'", "'data'", "24"});
  CheckFails(run(1, Part(data, 8, UINT64_MAX - 3)), kOutOfRange, {"'y'", "'data'"});
}

TEST_CASE("a read-only buffer is refused wherever the kernel could write it") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(Compile(session, R"([shader("compute")] [numthreads(1, 1, 1)]
    void main(StructuredBuffer<float> x, RWStructuredBuffer<float> y, uniform float* p) {
      y[0] = x[0] + *p;
    })"));
  const Buffer data = Ok(session.CreateBufferFrom(Floats{3}, "data"));
  const auto run = [&](const Argument& y, const Argument& p) {
    return Ok(session.Dispatch(kernel, {1}, {{"x", ReadOnly(data)}, {"y", y}, {"p", p}})).Wait();
  };
  CheckFails(run(ReadOnly(data), data), kInvalidArgument, {"'y'", "'data'", "read-only"});
  CheckFails(run(data, ReadOnly(data)), kInvalidArgument, {"'p'", "'data'", "read-only"});
  Ok(run(data, data));
  CHECK(Ok(data.Read<float>()) == Floats{6});
}

TEST_CASE("constant blocks nest, hold buffers, and travel with each launch") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(Compile(session, R"(
    struct Light { float3 color; StructuredBuffer<float> table; };
    struct Scene { uint8_t small; ConstantBuffer<Light> lights[2]; float4 wide; };
    ParameterBlock<Scene> scene;
    cbuffer Frame { float time; };
    [shader("compute")] [numthreads(64, 1, 1)]
    void main(uint3 id : SV_DispatchThreadID, ConstantBuffer<Light> own,
        RWStructuredBuffer<float> result) {
      GroupMemoryBarrierWithGroupSync();
      result[id.x] = scene.small + scene.wide.w + scene.lights[id.x % 2].color.z + time +
                     scene.lights[1].table[1] + own.color.x * own.table[0];
    })"));
  const Buffer table = Ok(session.CreateBufferFrom(Floats{1000, 20000}));
  const auto light = [&](float level) {
    return Arguments{{"color", List{level, 0, level}}, {"table", table}};
  };
  const Arguments scene = {
      {"small", 1}, {"lights", List{light(20), light(30)}}, {"wide", List{0, 0, 0, 400}}};

  std::vector<Buffer> results;
  for (const int time : {2, 4}) {
    results.push_back(Ok(session.CreateBuffer(256 * sizeof(float))));
    Ok(session.Dispatch(kernel, {256},
                        {{"scene", scene},
                         {"Frame", Arguments{{"time", time}}},
                         {"own", light(5)},
                         {"result", results.back()}}));
  }
  for (size_t launch = 0; launch < results.size(); ++launch) {
    Floats expected;
    for (size_t i = 0; i < 256; ++i)
      expected.push_back(static_cast<float>(25423 + (2 * launch) + (i % 2 * 10)));
    CHECK(Ok(results[launch].Read<float>()) == expected);
  }
}

TEST_CASE("half rounds at each step, and 64-bit types keep every bit") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(Compile(session, R"(
    static const half kTable[3] = {0.1h, -6e-8h, 65504.0h};
    [shader("compute")] [numthreads(32, 1, 1)]
    void main(uint lane : SV_GroupIndex, uniform half big, uniform half3 v, uniform uint64_t n,
              RWStructuredBuffer<half> halves, RWStructuredBuffer<uint64_t> words) {
      half sum = WaveActiveSum(v.x);
      InterlockedAdd(words[0], n);
      if (lane < 3) halves[6 + lane] = kTable[lane];
      if (lane != 0) return;
      halves[0] = (big + 1.0h) + 1.0h;
      halves[1] = dot(v, v * 2.0h);
      halves[2] = sqrt(v.z) / 3.0h;
      halves[3] = big * big;
      halves[4] = sum;
      halves[5] = mul(half2x2(v.x, v.y, v.z, 1.0h), v.xy).y;
      words[1] = f32tof16(-2.5) + uint64_t(f16tof32(0x7bff)) * n;
    })"));
  const Buffer halves = Ok(session.CreateBuffer(18));
  const Buffer words = Ok(session.CreateBuffer(16));
  constexpr uint64_t kLarge = (uint64_t{1} << 40) + 1;
  Arguments args = {
      {"big", 2048}, {"v", List{0.5, -2, 4}}, {"n", kLarge}, {"halves", halves}, {"words", words}};
  Ok(session.Dispatch(kernel, {32}, args));
  // 2048, 40.5, two thirds, infinity, 16, 0 and the table.
  CHECK(Ok(halves.Read<uint16_t>()) ==
        std::vector<uint16_t>{0x6800, 0x5110, 0x3955, 0x7c00, 0x4c00, 0, 0x2e66, 0x8001, 0x7bff});
  CHECK(Ok(words.Read<uint64_t>()) ==
        std::vector<uint64_t>{32 * kLarge, 0xc100 + (65504 * kLarge)});

  args[0].second = 70000;
  CheckFails(session.Dispatch(kernel, {1}, args), kInvalidArgument, {"'big' (half)", "65504"});
}

TEST_CASE("derivatives, forward and backward, are those of calculus") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(Compile(session, R"(
    [Differentiable] float f(float x, float y) {
      float power = 1;
      [MaxIters(3)] for (int i = 0; i < 3; ++i) power *= x;
      return power * sin(y);
    }
    [shader("compute")] [numthreads(1, 1, 1)]
    void main(uniform float x, uniform float y, RWStructuredBuffer<float> result) {
      result[0] = fwd_diff(f)(diffPair(x, 1.0), diffPair(y, 0.0)).d;
      var dx = diffPair(x);
      var dy = diffPair(y);
      bwd_diff(f)(dx, dy, 1.0);
      result[1] = dx.d;
      result[2] = dy.d;
    })"));
  const Buffer result = Ok(session.CreateBuffer(12));
  Ok(session.Dispatch(kernel, {1}, {{"x", 2}, {"y", 0.5}, {"result", result}}));
  const float by_x = 12 * std::sin(0.5F);
  CHECK_THAT(Ok(result.Read<float>()),
             Catch::Matchers::Approx(Floats{by_x, by_x, 8 * std::cos(0.5F)}));
}

}  // namespace
}  // namespace kiln::testing
