// Threads that wait for one another through memory. Lanes of one wave do not, since AMD's cannot.

#include <algorithm>
#include <random>
#include <vector>

#include "tests/conformance/harness.h"

namespace kiln::testing {
namespace {

// One way to raise `flags[i]` and to wait for it.
struct Flags {
  std::string_view declaration;
  std::string_view raise;
  std::string_view wait;
};

constexpr auto kKindsOfFlags = std::to_array<Flags>({
    {"RWStructuredBuffer<Atomic<uint>> flags;", "flags[i].store(1, MemoryOrder.Release);",
     "while (flags[i].load(MemoryOrder.Acquire) == 0) {}"},
    {R"(struct Flag { Atomic<float> value; bool is_raised() { return value.load() != 0; } };
        RWStructuredBuffer<Flag> flags;)",
     "DeviceMemoryBarrier(); flags[i].value = 1.0;",
     "while (!flags[i].is_raised()) {} DeviceMemoryBarrier();"},
    {"globallycoherent RWStructuredBuffer<uint> flags;", "DeviceMemoryBarrier(); flags[i] = 1;",
     "while (flags[i] == 0) {}"},
    {"volatile RWByteAddressBuffer flags;", "DeviceMemoryBarrier(); flags.Store(4 * i, 1);",
     "for (;;) if (flags.Load(4 * i) != 0) break;"},
    {"RWStructuredBuffer<uint> flags;", "DeviceMemoryBarrier(); InterlockedAdd(flags[i], 1);",
     "uint seen; do InterlockedOr(flags[i], 0, seen); while (seen == 0); DeviceMemoryBarrier();"},
});

// A wave for each row, and two to a group. Row i needs every row before it.
TEST_CASE("a triangular solve waits for its rows, whichever group or wave has them") {
  ON_EVERY_ADAPTER(session);
  const Flags flags = GENERATE(from_range(kKindsOfFlags));
  const bool backwards = GENERATE(false, true);
  CAPTURE(flags.declaration, backwards);
  Require(session, "concurrent_waves");
  if (backwards) Require(session, "concurrent_groups");
  const Kernel kernel = Ok(Compile(session, Format(R"({}
      void raise(uint i) {{ {} }}
      void wait(uint i) {{ {} }}
      [shader("compute")] [numthreads(32, 2, 1)]
      void solve(uint3 id : SV_DispatchThreadID, uniform uint n, uniform bool backwards,
                 StructuredBuffer<uint> lower, RWStructuredBuffer<uint> x) {{
        if (id.x != 0) return;
        uint row = backwards ? n - 1 - id.y : id.y;
        uint rest = x[row];
        for (uint column = 0; column < row; ++column) {{
          wait(column);
          rest -= lower[row * n + column] * x[column];
        }}
        x[row] = rest;
        raise(row);
      }})",
                                                   flags.declaration, flags.raise, flags.wait)));
  // The diagonal is 1 and the numbers wrap, so the solution is exact.
  constexpr uint32_t kRows = 48;
  std::mt19937 random(5);
  std::vector<uint32_t> lower(size_t{kRows} * kRows);
  std::vector<uint32_t> solution(kRows);
  std::ranges::generate(lower, std::ref(random));
  std::ranges::generate(solution, std::ref(random));
  std::vector<uint32_t> right_side = solution;
  for (uint32_t row = 0; row < kRows; ++row) {
    for (uint32_t i = 0; i < row; ++i) right_side[row] += lower[(row * kRows) + i] * solution[i];
  }
  const Buffer x = Ok(session.CreateBufferFrom(right_side));
  Ok(session.Dispatch(kernel, {1, kRows},
                      {{"n", kRows},
                       {"backwards", backwards},
                       {"lower", Ok(session.CreateBufferFrom(lower))},
                       {"flags", Ok(session.CreateBuffer(kRows * sizeof(uint32_t)))},
                       {"x", x}}));
  CHECK(Ok(x.Read<uint32_t>()) == solution);
}

TEST_CASE("waves of a group take turns through its memory, and a barrier waits for them") {
  ON_EVERY_ADAPTER(session);
  Require(session, "concurrent_waves");
  const auto [declaration, load] = GENERATE(table<std::string, std::string>({
      {"groupshared Atomic<uint> turn;", "turn.load()"},
      {"volatile groupshared uint turn;", "turn"},
  }));
  // Each wave's turn comes after that of the next. AMD runs 64 lanes as one.
  const Kernel kernel = Ok(Compile(session, Format(R"({}
      groupshared uint digits;
      [shader("compute")] [numthreads(64, 4, 1)]
      void main(uint3 id : SV_GroupThreadID, uint t : SV_GroupIndex, uniform uint* result) {{
        if (t == 0) {{ turn = 3; digits = 0; }}
        GroupMemoryBarrierWithGroupSync();
        if (id.x == 0) {{
          while ({} != id.y) {{}}
          GroupMemoryBarrier();
          digits = digits * 10 + id.y;
          GroupMemoryBarrier();
          turn = id.y - 1;
        }}
        GroupMemoryBarrierWithGroupSync();
        result[t] = digits;
      }})",
                                                   declaration, load)));
  const Buffer result = Ok(session.CreateBuffer(256 * sizeof(uint32_t)));
  Ok(session.Dispatch(kernel, {1}, {{"result", result}}));
  CHECK(Ok(result.Read<uint32_t>()) == std::vector<uint32_t>(256, 3210));
}

// Each wave waits for the next, which is in its own group or in a later one. It gives up after
// `patience` turns, so a wait that lets nobody else run shows as a wrong count.
TEST_CASE("a wait ends whichever memory carries the atomic's result to its loop") {
  ON_EVERY_ADAPTER(session);
  const auto [look, has_seen] = GENERATE(table<std::string, std::string>({
      {"near[wave % 2] = flags[wave + 1].load();", "near[wave % 2] != 0"},
      {"if (flags[wave + 1].load() != 0) far[wave] = 1;", "alias[wave] != 0"},
      {"own[min(flags[wave + 1].load(), 1)] = 1;", "own[1] != 0"},
  }));
  // One group, or more than the host has cores.
  const uint32_t groups =
      GENERATE(false, true) ? std::min(session.adapter().compute_units + 2, 64U) : 1;
  CAPTURE(look, groups);
  Require(session, "concurrent_waves");
  if (groups > 1) Require(session, "concurrent_groups");
  const Kernel kernel = Ok(Compile(session, Format(R"(
      RWStructuredBuffer<Atomic<uint>> flags;
      uniform uint* far;
      uniform uint* alias;
      groupshared uint near[2];
      static uint own[2] = {{0, 0}};
      void look(uint wave) {{ {} }}
      bool has_seen(uint wave) {{ return {}; }}
      [shader("compute")] [numthreads(64, 2, 1)]
      void main(uint3 id : SV_DispatchThreadID, uniform uint last, uniform uint patience) {{
        if (id.x != 0) return;
        near[id.y % 2] = 0;
        for (uint turn = 0; id.y != last && !has_seen(id.y); ++turn) {{
          if (turn == patience) return;
          look(id.y);
        }}
        flags[id.y].store(flags[id.y + 1].load() + 1);
      }})",
                                                   look, has_seen)));
  const uint32_t waves = 2 * groups;
  const Buffer flags = Ok(session.CreateBuffer((waves + 1) * sizeof(uint32_t)));
  const Buffer far = Ok(session.CreateBuffer(waves * sizeof(uint32_t)));
  Ok(session.Dispatch(kernel, {1, waves},
                      {{"flags", flags},
                       {"far", far},
                       {"alias", far},
                       {"last", waves - 1},
                       {"patience", RunsOnHost(session) ? 200'000'000U : 5'000'000U}}));
  CHECK(Ok(flags.Read<uint32_t>()).front() == waves);
}

TEST_CASE(
    "a group waits at its barrier while one thread, in a call, looks at a later group's flag") {
  ON_EVERY_ADAPTER(session);
  Require(session, "concurrent_groups");
  const Kernel kernel = Ok(Compile(session, R"(
      RWStructuredBuffer<Atomic<uint>> flags;
      groupshared uint seen;
      void look(uint t, uint group) {
        GroupMemoryBarrierWithGroupSync();
        if (t == 0) seen = flags[group + 1].load();
        GroupMemoryBarrierWithGroupSync();
      }
      [shader("compute")] [numthreads(8, 1, 1)]
      void main(uint t : SV_GroupIndex, uint3 group : SV_GroupID, uniform uint last) {
        for (uint turn = 0; turn < 2000000; ++turn) {
          look(t, group.x);
          if (seen == 0 && group.x != last) continue;
          if (t == 0) flags[group.x].store(seen + 1);
          return;
        }
      })"));
  const uint32_t groups = std::min(session.adapter().compute_units + 2, 64U);
  const Buffer flags = Ok(session.CreateBuffer((groups + 1) * sizeof(uint32_t)));
  Ok(session.Dispatch(kernel, {8 * groups}, {{"flags", flags}, {"last", groups - 1}}));
  CHECK(Ok(flags.Read<uint32_t>()).front() == groups);
}

TEST_CASE("each method and operator of an Atomic does its own thing") {
  ON_EVERY_ADAPTER(session);
  const Kernel kernel = Ok(Compile(session, R"(
      groupshared Atomic<int64_t> shared_count;
      [shader("compute")] [numthreads(1, 1, 1)]
      void main(uniform Atomic<int>* a, uniform Atomic<half>* h, RWStructuredBuffer<int> result) {
        a->store(5, MemoryOrder.SeqCst);
        shared_count.store(0);
        shared_count.reduceSub(3);
        shared_count.reduceInc();
        h->store(1.5h);
        int seen[] = {a->add(4), a->sub(2), a->max(12), a->min(-1), a->and(6), a->or(9), a->xor(3),
            a->increment(), a->decrement(), a->exchange(20), a->compareExchange(0, 1),
            a->compareExchange(20, 30, MemoryOrder.AcquireRelease), *a += 2, *a -= 1, *a &= 7,
            *a |= 8, *a ^= 1, (*a)++, ++*a, (*a)--, --*a, a->load(), int(shared_count.load()),
            int(h->add(1.h) * 2.h + h->load() * 4.h)};
        for (int i = 0; i < 24; ++i) result[i] = seen[i];
      })"));
  const Buffer result = Ok(session.CreateBuffer(24 * sizeof(int32_t)));
  Ok(session.Dispatch(kernel, {1},
                      {{"a", Ok(session.CreateBuffer(4))},
                       {"h", Ok(session.CreateBuffer(4))},
                       {"result", result}}));
  CHECK(Ok(result.Read<int32_t>()) == std::vector<int32_t>{5,  9,  7,  12, -1, 6,  15, 12,
                                                           13, 12, 20, 20, 32, 31, 7,  15,
                                                           14, 14, 16, 16, 14, 14, -2, 13});
}

}  // namespace
}  // namespace kiln::testing
