// Wave operations where lanes part and meet again. On the stand-in for HIP they run through
// kernels/prelude/hip_threads.h, as do those of the other files.

#include <algorithm>
#include <array>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

// Three whole waves and one of 11 lanes, and so both halves of a wave of 64.
constexpr uint32_t kWaveTestThreads = 107;

// Runs one group. `body` has the thread's index `t`, and sets `count` of its `values`.
std::vector<std::vector<uint32_t>> RunLanes(const Session& session, uint32_t count,
                                            std::string_view globals, std::string_view body) {
  const Kernel kernel = Ok(Compile(session, Format(R"({0}
      [shader("compute")] [numthreads({1}, 1, 1)]
      void main(uint t : SV_GroupIndex, uniform uint* all) {{
        uint* values = all + t * {2};
        {3}
      }})",
                                                   globals, kWaveTestThreads, count, body)));
  const Buffer all = Ok(session.CreateBuffer(kWaveTestThreads * count * sizeof(uint32_t)));
  Ok(session.Dispatch(kernel, {1}, {{"all", all}}));
  const std::vector<uint32_t> words = Ok(all.Read<uint32_t>());
  std::vector<std::vector<uint32_t>> rows;
  for (auto row = words.begin(); row != words.end(); row += count)
    rows.emplace_back(row, row + count);
  return rows;
}

// Adds up `value` over the threads of `self`'s wave.
uint32_t SumOverWave(uint32_t self, auto value) {
  uint32_t sum = 0;
  const uint32_t first = self / 32 * 32;
  for (uint32_t t = first; t < std::min(first + 32, kWaveTestThreads); ++t) sum += value(t);
  return sum;
}

TEST_CASE("a wave is whole again after a branch, a loop, a switch or a call") {
  ON_EVERY_ADAPTER(session);
  const auto rows = RunLanes(session, 11, R"(
      [noinline] uint count_large(uint x) {
        if (x > 2) return WaveActiveCountBits(true);
        return 0;
      }
      uint count_small(uint x) {
        if (x > 2) return 0;
        [unroll] for (uint i = 0; i < 3; ++i) {
          if (i == x) return WaveActiveCountBits(true);
        }
        return 0;
      })",
                             R"(
      if (t % 32 == 0) values[0] = 1;
      values[1] = WaveActiveSum(t);
      if (t % 2 == 0) {
        if (t % 3 == 0) values[2] = WaveActiveSum(t);
        values[3] = WaveActiveBallot(true).x;
      } else {
        values[3] = WaveActiveBallot(true).x;
      }
      for (uint i = 0; i < t % 4; ++i) {
        if (t % 7 == i) continue;
        values[4] += WaveActiveCountBits(true);
      }
      values[5] = WavePrefixSum(t);
      switch (t % 3) {
        case 0: values[6] = WaveActiveCountBits(true); break;
        case 1: values[6] = 1; break;
      }
      values[7] = count_large(t % 5) + 100 * count_small(t % 5);
      GroupMemoryBarrierWithGroupSync();
      values[8] = WaveReadLaneAt(t, 9);
      if (t % 5 == 0) return;
      values[9] = WaveMatch(t % 3).x;
      values[10] = WaveReadLaneFirst(t);)");
  for (uint32_t self = 0; self < kWaveTestThreads; ++self) {
    CAPTURE(self);
    const auto sum = [&](auto value) { return SumOverWave(self, value); };
    const auto lanes = [&](auto is_in) {
      return sum([&](uint32_t t) { return is_in(t) ? 1U << t % 32 : 0; });
    };
    const auto takes_turn = [](uint32_t t, uint32_t i) { return i < t % 4 && t % 7 != i; };
    uint32_t in_loop = 0;
    for (uint32_t i = 0; i < 4; ++i) {
      in_loop += sum([&](uint32_t t) { return takes_turn(self, i) && takes_turn(t, i); });
    }
    const uint32_t first = self / 32 * 32;
    const bool stays = self % 5 != 0;
    CHECK(rows[self] ==
          std::vector<uint32_t>{
              self == first, sum([](uint32_t t) { return t; }),
              sum([&](uint32_t t) { return self % 6 == 0 && t % 6 == 0 ? t : 0; }),
              lanes([&](uint32_t t) { return t % 2 == self % 2; }), in_loop,
              sum([&](uint32_t t) { return t < self ? t : 0; }),
              self % 3 == 0 ? sum([](uint32_t t) { return t % 3 == 0; }) : self % 3 % 2,
              sum([&](uint32_t t) { return self % 5 > 2 ? t % 5 > 2 : 100 * (t % 5 == self % 5); }),
              first + 9,
              lanes([&](uint32_t t) { return stays && t % 5 != 0 && t % 3 == self % 3; }),
              stays ? first + (first % 5 == 0 ? 1 : 0) : 0});
  }
}

TEST_CASE("the stand-in for HIP runs these tests through AMD's prelude, on waves of 64 lanes") {
  ON_EVERY_ADAPTER(session);
  if (!session.adapter().name.starts_with("Fake HIP")) return;
  const auto rows =
      RunLanes(session, 1, "uint lane() { __intrinsic_asm \"kiln::HardwareLane()\"; }",
               "values[0] = WaveActiveMin(lane());");
  for (uint32_t t = 0; t < kWaveTestThreads; ++t) CHECK(rows[t][0] == (t & 32));
}

TEST_CASE("a barrier may follow the last wave operation, which only some lanes came to") {
  ON_EVERY_ADAPTER(session);
  const auto rows = RunLanes(session, 1, "", R"(
      uint count = 0;
      if (t % 3 == 0) count = WaveActiveCountBits(true);
      GroupMemoryBarrierWithGroupSync();
      values[0] = count;)");
  for (uint32_t self = 0; self < kWaveTestThreads; ++self) {
    CHECK(rows[self][0] == SumOverWave(self, [&](uint32_t t) { return self % 3 + t % 3 == 0; }));
  }
}

TEST_CASE("lanes that leave by a return or a break are apart from the rest") {
  ON_EVERY_ADAPTER(session);
  const auto rows = RunLanes(session, 2, R"(
      uint count(bool leaves) {
        if (leaves) return WaveActiveCountBits(true);
        return WaveActiveCountBits(true);
      })",
                             R"(
      values[0] = count(t % 3 == 0);
      for (;;) {
        if (t % 3 == 0) { values[1] = WaveActiveCountBits(true); break; }
        values[1] = WaveActiveCountBits(true);
        break;
      })");
  for (uint32_t self = 0; self < kWaveTestThreads; ++self) {
    const auto is_alike = [&](uint32_t t) { return (t % 3 == 0) == (self % 3 == 0); };
    CHECK(rows[self] == std::vector(2, SumOverWave(self, is_alike)));
  }
}

TEST_CASE("each thread keeps its own arrays across a barrier and a wave operation") {
  ON_EVERY_ADAPTER(session);
  const auto rows =
      RunLanes(session, 2, "void settle(inout uint x) { x += WaveActiveMin(1u); }", R"(
      uint own[4];
      for (uint i = 0; i < 4; ++i) own[i] = i * t;
      GroupMemoryBarrierWithGroupSync();
      values[0] = own[t % 4];
      settle(own[1]);
      values[1] = own[t % 2];)");
  for (uint32_t t = 0; t < kWaveTestThreads; ++t) {
    CHECK(rows[t] == std::vector<uint32_t>{t % 4 * t, t % 2 * (t + 1)});
  }
}

TEST_CASE("a lane's large value, zero or NaN spoils no other's scan or extreme") {
  ON_EVERY_ADAPTER(session);
  const auto rows = RunLanes(session, 6, "", R"(
      uint lane = WaveGetLaneIndex();
      values[0] = uint(WavePrefixSum(lane == 5 ? 1e30 : 1.0) == lane);
      values[1] = WavePrefixProduct(uint2(1, lane == 3 ? 0 : 2)).y;
      values[2] = uint(WavePrefixSum(half3(1, 2, 3)).z);
      float x = lane % 4 == 0 ? asfloat(0x7fc00000) : lane;
      values[3] = uint(WaveActiveMin(x) + WaveActiveMax(float2(-x)).y * -10);
      values[4] = WaveActiveAllEqual(half3(t / 32)) + 2 * WaveActiveAllEqual(uint2(1, t));
      values[5] = WaveMultiPrefixCountBits(t % 2 == 1, WaveMatch(lane / 4));)");
  for (uint32_t self = 0; self < kWaveTestThreads; ++self) {
    CAPTURE(self);
    const uint32_t lane = self % 32;
    CHECK(rows[self] == std::vector<uint32_t>{lane <= 5, lane <= 3 ? 1U << lane : 0, 3 * lane, 11,
                                              1, lane % 4 / 2});
  }
}

TEST_CASE("lanes that enter the same block of a switch are together, whatever their selectors") {
  ON_EVERY_ADAPTER(session);
  const auto rows = RunLanes(session, 2, "", R"(
      switch (t % 3) {
        case 0: break;
        default: values[0] = WaveActiveCountBits(true);
      }
      switch (int(t % 7) - 1) {
        case -1: case 2: values[1] = WaveActiveCountBits(true); break;
        case 3: values[1] = 100 + WaveActiveCountBits(true); break;
        case 4: default: values[1] = 200 + WaveActiveCountBits(true); break;
      })");
  const auto block = [](uint32_t t) {
    return std::array{0U, 200U, 200U, 0U, 100U, 200U, 200U}[t % 7];
  };
  for (uint32_t self = 0; self < kWaveTestThreads; ++self) {
    CAPTURE(self);
    CHECK(
        rows[self] ==
        std::vector<uint32_t>{
            SumOverWave(self, [&](uint32_t t) { return self % 3 != 0 && t % 3 != 0; }),
            block(self) + SumOverWave(self, [&](uint32_t t) { return block(t) == block(self); })});
  }
}

}  // namespace
}  // namespace kiln::testing
