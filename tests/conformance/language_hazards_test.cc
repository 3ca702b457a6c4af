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
  CHECK(kernel.signature().argument_bytes() % 8 == 4);
  const Buffer flags = Ok(session.CreateBufferFrom(std::vector<uint8_t>{1, 0, 0, 1}));
  const Buffer result = Ok(session.CreateBuffer(24));
  Ok(session.Dispatch(kernel, {1},
                      {{"answer", 42}, {"flags", flags}, {"result", result}, {"last", 7}}));
  CHECK(Ok(result.Read<uint32_t>()) == Words{42, 0, 1, 19, 7, 50});
}

TEST_CASE("an integer division that has no answer does not stop its thread") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel =
      Ok(CompileMain(session, "",
                     "uint i : SV_GroupIndex, StructuredBuffer<int> by, RWStructuredBuffer<uint> "
                     "scratch, RWStructuredBuffer<uint> result",
                     R"(
      int least = by[2];
      scratch[i] = uint(i / uint(by[0])) + uint(least % by[0]) + uint(least / by[1]) +
          uint(int64_t(i) / int64_t(by[0])) +
                   uint8_t(i) / uint8_t(by[0]) + uint16_t(i) % uint16_t(by[0]);
      result[i] = 100 / by[1] + 101;)"));
  const Buffer by = Ok(session.CreateBufferFrom(std::vector<int32_t>{0, -1, INT32_MIN}));
  const Buffer scratch = Ok(session.CreateBuffer(256));
  const Buffer result = Ok(session.CreateBuffer(256));
  Ok(session.Dispatch(kernel, {1}, {{"by", by}, {"scratch", scratch}, {"result", result}}));
  CHECK(Ok(result.Read<uint32_t>()) == Words(64, 1));
}

}  // namespace
}  // namespace kiln::testing
