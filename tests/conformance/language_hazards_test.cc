// What Slang, a vendor's compiler or a processor has been known to get wrong. The numbers are those
// of https://github.com/shader-slang/slang/issues. Those about textures (12073 and 12276) are
// tested in server/runtime, and 11774 in server/compile.

#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

using Words = std::vector<uint32_t>;

absl::StatusOr<Kernel> CompileMain(const Session& session, std::string_view globals,
                                   std::string_view parameters, std::string_view body) {
  return Compile(session,
                 Format(R"({} [shader("compute")] [numthreads(8, 8, 1)] void main({}) {{ {} }})",
                        globals, parameters, body));
}

TEST_CASE("what Slang would get wrong is refused (12265, 12274, 12384)") {
  ON_EVERY_ADAPTER(session);
  CheckFails(CompileMain(session, "", "RWByteAddressBuffer b", "b.InterlockedAdd(0, 1);"),
             kInvalidArgument, {"miscompiles 'b'"});
  CheckFails(CompileMain(session, "", "Buffer<uint> b, uniform uint* p", "*p = b[0];"),
             kInvalidArgument, {"'b'", "use a StructuredBuffer"});
  CheckFails(
      CompileMain(session, "public struct E {}; public struct W { public uint b; public E e; };",
                  "uniform uint a, uniform W w, uniform uint c, uniform uint* p",
                  "*p = a + w.b + c;"),
      kInvalidArgument, {"empty struct E"});
}

TEST_CASE("an atomic on a global byte-address buffer has the right bound (12265)") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(CompileMain(session, "RWByteAddressBuffer b;", "uniform uint at",
                                       "b.InterlockedAdd(at, 1);"));
  const Buffer data = Ok(session.CreateBuffer(8));
  Ok(session.Dispatch(kernel, {1}, {{"b", data}, {"at", 4}}));
  CHECK(Ok(data.Read<uint32_t>()) == Words{0, 64});
  CheckFails(Ok(session.Dispatch(kernel, {1}, {{"b", data}, {"at", 8}})).Wait(), kOutOfRange);
}

TEST_CASE("globals, bools, lanes and inout members arrive (13088, 7441, 9090, 10784, 12916)") {
  ON_EVERY_ADAPTER(session);
  // The arguments end with a pointer and a uint, and so on no multiple of 8.
  const Kernel kernel = Ok(CompileMain(session, R"(
      uniform uint answer;
      struct Pair { uint first; uint second; };
      [noinline] void Bump(inout uint x, uint by) { x += by; })",
                                       "uint3 id : SV_GroupThreadID, StructuredBuffer<bool2> "
                                       "flags, uniform uint* result, uniform uint last",
                                       R"(
      uint lane = WaveGetLaneIndex();
      if (any(id != uint3(3, 2, 0))) return;
      Pair pair = {last, last + 1};
      Bump(pair.second, answer);
      uint values[] = {answer, flags[1].x, flags[1].y, lane, pair.first, pair.second};
      for (int i = 0; i < 6; ++i) result[i] = values[i];)"));
  CHECK(kernel.signature().argument_bytes % 8 == 4);
  const Buffer flags = Ok(session.CreateBufferFrom(std::vector<uint8_t>{1, 0, 0, 1}));
  const Buffer result = Ok(session.CreateBuffer(24));
  Ok(session.Dispatch(kernel, {1},
                      {{"answer", 42}, {"flags", flags}, {"result", result}, {"last", 7}}));
  CHECK(Ok(result.Read<uint32_t>()) == Words{42, 0, 1, 19, 7, 50});
}

TEST_CASE("threads that return or overrun leave the rest to pass barriers, in calls and loops") {
  ON_EVERY_ADAPTER(session);
  // AMD ends a whole wave of 64 with a thread that fails a check.
  constexpr std::string_view kSource = R"(
      groupshared uint count;
      [noinline] void tick() { InterlockedAdd(count, 1); }
      [noinline] uint counted() { GroupMemoryBarrierWithGroupSync(); return count; }
      [shader("compute")] [numthreads(192, 1, 1)]
      void main(uint t : SV_GroupIndex, uint3 group : SV_GroupID, StructuredBuffer<uint> turns,
                RWStructuredBuffer<uint> result) {
        if (t == 64) count = 0;
        GroupMemoryBarrierWithGroupSync();
        if (t < 64) return;
        for (uint turn = 0; turn < turns[t]; ++turn) {
          tick();
          result[group.x * 64 + t - 64] = counted();
          GroupMemoryBarrierWithGroupSync();
        }
      })";
  const Buffer result = Ok(session.CreateBuffer(size_t{5} * 64 * sizeof(uint32_t)));
  const Buffer turns = Ok(session.CreateBufferFrom(Words(128, 3)));
  const Arguments args = {{"turns", turns}, {"result", result}};
  CheckFails(Ok(session.Dispatch(Ok(Compile(session, kSource)), {5 * 192}, args)).Wait(),
             kOutOfRange);
  CHECK(Ok(result.Read<uint32_t>()) == Words(size_t{5} * 64, 3 * 64));
}

TEST_CASE("an integer divided by zero fails a checked launch") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  constexpr std::string_view kSource = R"(
      T divide<T : IArithmetic>(T x, T y) { return x / y; }
      [shader("compute")] [numthreads(1, 1, 1)]
      void share(uniform int form, uniform int by, RWStructuredBuffer<int> result) {
        int x = 12;
        switch (form) {
          case 0: x /= by; break;
          case 1: x = int(27u % uint(by)); break;
          case 2: x = int(12ll / int64_t(by)); break;
          case 3: x = uint8_t(12) / uint8_t(by); break;
          case 4: x = (int3(27) % int3(1, 1, by)).z; break;
          case 5: x = (int2x2(12) / int2x2(1, 1, by, 1))[1][0]; break;
          case 6: x = divide(12, by); break;
        }
        result[0] = x;
        result[1] = isinf(1.0 / by);
      })";
  const Kernel checked = Ok(Compile(session, kSource));
  const Kernel unchecked = Ok(Compile(session, kSource, {.unchecked = true}));
  for (int form = 0; form < 7; ++form) {
    CAPTURE(form);
    const Buffer result = Ok(session.CreateBuffer(8));
    const auto run = [&](const Kernel& kernel, int by) {
      return Ok(session.Dispatch(kernel, {1}, {{"form", form}, {"by", by}, {"result", result}}))
          .Wait();
    };
    Ok(run(checked, 4));
    CheckFails(run(checked, 0), kOutOfRange, {"kernel 'share'", "divided an integer by zero"});
    CHECK(Ok(result.Read<uint32_t>()) == Words{3, 0});
    Ok(run(unchecked, 0));
    CHECK(Ok(result.Read<uint32_t>())[1] == 1);
  }
}

TEST_CASE("constant tables may nest, and hold structs, matrices and what must be computed") {
  ON_EVERY_ADAPTER(session);
  constexpr std::string_view kTables = R"(
      struct Entry { int pair[2]; half weight; float3 at; };
      static const float kGrid[2][3] = {{1, 2, 3}, {4, -5, 6}};
      static const int kCube[2][2][2] = {1, 2, 3, 4, 5, 6, 7, -8};
      static const uint8_t kBytes[2][2] = {{1, 2}, {3, 250}};
      static const half2 kHalves[2][1] = {{half2(1, 2)}, {half2(3, 0.5)}};
      static const float kOdd[2][2] = {{1, 1.0 / 0.0}, {0.0 / 0.0, -1.0 / 0.0}};
      static const float2x2 kTurns[2][1] = {{float2x2(1, 0, 0, 1)}, {float2x2(0, -1, 1, 9)}};
      static const Entry kEntries[2][1] = {{{{1, 2}, 1.h, float3(0)}}, {{{3, 4}, 2.h, float3(7)}}};
      static const float3 kUp = normalize(float3(0, 2, 0));
      static const float3 kAxes[2] = {float3(4), -3 * kUp};
      static const int2 kSizes[2] = {int2(1), 3 * int2(8, 6) / 2 - 1};
      static const float3 kSplats[2][2] = {{float3(1, 2, 3), float3(0.5)},
                                           {float3(0), float3(-6)}};
      static const float kHalfTurn = radians(180.0);
      static const float kRoots[2][2] = {{1, 2}, {3, sqrt(16.0) + kGrid[1][2]}};)";
  const Kernel kernel =
      Ok(CompileMain(session, kTables, "uniform uint i, uniform float* result", R"(
      float values[] = {kGrid[i][i], kCube[i][i][i], kBytes[i][i], kHalves[i][i - 1][i],
          float(isnan(kOdd[i][i - 1]) && kOdd[i][i] < -1e38), kTurns[i][i - 1][i][i],
          kEntries[i][i - 1].pair[i], kEntries[i][i - 1].at[i], kAxes[i][i], kRoots[i][i],
          kSizes[i][i] + round(kHalfTurn), kSplats[i][i].z + kSplats[i - 1][i].y};
      for (int j = 0; j < 12; ++j) result[j] = values[j];)"));
  const Buffer result = Ok(session.CreateBuffer(48));
  Ok(session.Dispatch(kernel, {1}, {{"i", 1}, {"result", result}}));
  CHECK(Ok(result.Read<float>()) ==
        std::vector<float>{-5, -8, 250, 0.5, 1, 9, 4, 7, -3, 10, 11, -5.5});
}

}  // namespace
}  // namespace kiln::testing
