// The CPU driver, running kernels from the real compiler.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "backends/launch_abi.h"
#include "backends/registry.h"
#include "server/compile/test_compiler.h"
#include "tests/status_matchers.h"

namespace kiln::backends {
namespace {

using testing::CheckFails;
using testing::Ok;
using Words = std::vector<uint32_t>;

constexpr uint32_t kLaunchNumber = 77;

DeviceAddress AddressOf(const void* pointer) { return reinterpret_cast<DeviceAddress>(pointer); }

void Await(uint64_t& signal, uint64_t value) {
  while (std::atomic_ref(signal).load() != value) std::this_thread::yield();
}

Words Generate(uint32_t count, auto function) {
  Words words(count);
  for (uint32_t i = 0; i < count; ++i) words[i] = function(i);
  return words;
}

// A driver and one stream.
class Cpu {
 public:
  ~Cpu() {
    driver->DestroyStream(stream);
    for (const KernelId kernel : kernels_) driver->UnloadKernel(kernel);
  }

  // A launch of one group, whose arguments are all zero but for `data`, if it has that parameter.
  Launch Load(const v1::KernelSource& source, Words& data) {
    static compile::Compiler compiler(compile::testing::OptionsFor(compile::testing::kCpu));
    const auto kernel = Ok(compile::testing::Compile(compiler, source)).kernel;
    signature_ = kernel->signature();
    kernels_.push_back(Ok(driver->LoadKernel(kernel->code())));
    Launch launch = {.kernel = kernels_.back(),
                     .groups = {1, 1, 1},
                     .arguments = std::vector<std::byte>(signature_.argument_bytes())};
    std::ranges::copy(signature_.group_size(), launch.group_size.begin());
    const LaunchHeader header = {AddressOf(&overrun), kLaunchNumber};
    std::memcpy(launch.arguments.data(), &header, sizeof header);
    Set(launch, "data", std::array{AddressOf(data.data()), data.size()});
    return launch;
  }

  // `body` is that of a kernel which has `data`, the thread's `id` and its `index` in the group.
  Launch Load(std::string_view group_size, std::string_view globals, std::string_view body,
              Words& data) {
    return Load(compile::testing::SourceOf(Format(
                    R"({} [shader("compute")] [numthreads({})]
                       void main(uint3 id : SV_DispatchThreadID, uint3 group : SV_GroupID,
                                 uint index : SV_GroupIndex, RWStructuredBuffer<uint> data) {{ {} }})",
                    globals, group_size, body)),
                data);
  }

  // Sets a parameter of the kernel that was loaded last.
  void Set(Launch& launch, std::string_view name, const auto& value) const {
    const auto field = std::ranges::find(signature_.parameters(), name, &v1::Field::name);
    REQUIRE(field != signature_.parameters().end());
    std::memcpy(&launch.arguments.at(field->offset_bytes()),
                std::as_bytes(std::span(&value, 1)).data(), sizeof value);
  }

  void Run(const Operation& operation) {
    Ok(driver->Enqueue(stream, operation));
    Ok(driver->Enqueue(stream, Signal{AddressOf(&passed_), ++submitted_}));
    Await(passed_, submitted_);
  }

  // Runs a kernel on `count` zeros, and returns what they become.
  Words Compute(std::string_view group_size, std::array<uint32_t, 3> groups, uint32_t count,
                std::string_view globals, std::string_view body) {
    Words data(count);
    Launch launch = Load(group_size, globals, body, data);
    launch.groups = groups;
    Run(launch);
    CHECK(overrun == 0);
    return data;
  }

  const std::unique_ptr<Driver> driver = Ok(CpuBackend().open(0));
  const StreamId stream = Ok(driver->CreateStream(/*urgency=*/0));
  uint64_t overrun = 0;

 private:
  std::vector<KernelId> kernels_;
  v1::Signature signature_;
  uint64_t submitted_ = 0;
  uint64_t passed_ = 0;
};

TEST_CASE_METHOD(Cpu, "the host is the one adapter") {
  const std::vector<AdapterInfo> adapters = Ok(CpuBackend().list_adapters());
  REQUIRE(adapters.size() == 1);
  CHECK(adapters[0].uuid == driver->info().uuid);
  CHECK(adapters[0].uuid.size() == 40);
  CHECK(adapters[0].compute_units >= 1);
  CheckFails(CpuBackend().open(1), absl::StatusCode::kNotFound, {"cpu:1"});
  CheckFails(driver->CreateSlab(uint64_t{1} << 50), absl::StatusCode::kResourceExhausted);
  CheckFails(driver->LoadKernel("no shared object"), absl::StatusCode::kInternal);
}

TEST_CASE_METHOD(Cpu, "a slab keeps its contents wherever it is mapped") {
  constexpr uint64_t kSize = kSlabGranularity;
  const DeviceAddress first = Ok(driver->ReserveAddresses(0, kSize));
  const DeviceAddress second = Ok(driver->ReserveAddresses(first, kSize));
  CHECK(first != second);
  CHECK((first | second) % kSlabGranularity == 0);

  const UniqueFd slab = Ok(driver->CreateSlab(kSize));
  Ok(driver->MapSlab(slab, first, kSize));
  Run(Fill{.destination = first + kSize - 12, .count = 3, .element_bytes = 4, .value = 0x01020304});
  Run(Fill{.destination = first + kSize - 7, .count = 2, .element_bytes = 1, .value = 0xff});
  driver->UnmapSlab(first, kSize);
  Ok(driver->MapSlab(slab, second, kSize));
  Words words(3);
  const DeviceAddress host = Ok(driver->PinHostMemory(std::as_writable_bytes(std::span(words))));
  Run(Copy{.destination = host, .source = second + kSize - 12, .size_bytes = 12});
  CHECK(words == Words{0x01020304, 0x01ffff04, 0x01020304});

  driver->UnmapSlab(second, kSize);
  driver->ReleaseAddresses(second, kSize);
  driver->ReleaseAddresses(first, kSize);
  CHECK(Ok(driver->ReserveAddresses(first, kSize)) == first);
  driver->ReleaseAddresses(first, kSize);
}

TEST_CASE_METHOD(Cpu, "a graph runs in order, between timestamps") {
  Words data(1);
  const Launch step = Load("1, 1, 1", "", "data[0] = data[0] * 10 + 1;", data);
  const std::vector<Operation> steps = {Fill{AddressOf(data.data()), 1, 4, 7}, step, step};
  const GraphId graph = Ok(driver->CreateGraph(steps));
  const TimestampId start = Ok(driver->CreateTimestamp());
  const TimestampId end = Ok(driver->CreateTimestamp());
  Run(RecordTimestamp{start});
  Run(LaunchGraph{graph});
  Run(RecordTimestamp{end});
  CHECK(data[0] == 711);
  CHECK(Ok(driver->ElapsedNs(start, end)) > 0);
  driver->DestroyTimestamp(start);
  driver->DestroyTimestamp(end);
  driver->DestroyGraph(graph);
}

TEST_CASE_METHOD(Cpu, "a stream goes on while another's kernel holds every core") {
  Words data(2);
  Launch hog = Load("1, 1, 1", "", R"(
      InterlockedAdd(data[0], 1);
      for (uint released = 0; released == 0;) InterlockedAdd(data[1], 0, released);)",
                    data);
  hog.groups = {driver->info().compute_units * 64, 1, 1};
  Launch release = Load("1, 1, 1", "", "if (id.x == 999) InterlockedAdd(data[1], 1);", data);
  release.groups = {1000, 1, 1};

  const StreamId other = Ok(driver->CreateStream(/*urgency=*/0));
  Ok(driver->Enqueue(other, hog));
  while (std::atomic_ref(data[0]).load() < driver->info().compute_units) std::this_thread::yield();
  Run(release);
  driver->DestroyStream(other);
  CHECK(data[0] == hog.groups[0]);
}

TEST_CASE_METHOD(Cpu, "every thread of a grid runs once, with or without fibers") {
  const std::string wait = GENERATE("", "GroupMemoryBarrierWithGroupSync();");
  const Words data = Compute("3, 5, 2", {4, 2, 3}, 12 * 10 * 6, "", wait + R"(
      data[(id.z * 10 + id.y) * 12 + id.x] += index * 1000 + group.x * 100 + group.y * 10 + group.z;)");
  CHECK(data == Generate(data.size(), [](uint32_t i) {
          const uint32_t x = i % 12;
          const uint32_t y = i / 12 % 10;
          const uint32_t z = i / 120;
          return ((x % 3 + y % 5 * 3 + z % 2 * 15) * 1000) + (x / 3 * 100) + (y / 5 * 10) + (z / 2);
        }));
}

TEST_CASE_METHOD(Cpu, "arguments arrive as the signature lays them out") {
  Words data(6);
  v1::KernelSource source = compile::testing::SourceOf(R"(
      uniform uint answer;
      uniform column_major uint2x3 columns;
      RWStructuredBuffer<uint> data;
      static uint calls = 5;
      [shader("compute")] [numthreads(2, 1, 1)]
      void main(uniform uint4 wide, uniform bool2 flags, uniform uint2x3 rows, uniform uint* p) {
        data[0] = answer;
        data[1] = columns[0][1];
        data[2] = rows[0][1];
        data[3] = wide.w + (flags.x ? 10 : 0) + (flags.y ? 100 : 0);
        data[4] = calls++;
        *p = KILN_CPU;
      })");
  source.mutable_options()->set_unchecked(GENERATE(false, true));
  Launch launch = Load(source, data);
  Set(launch, "answer", 42);
  Set(launch, "columns", std::array{0, 1, 2, 3, 4, 5});
  Set(launch, "rows", std::array{0, 1, 2, 3, 4, 5});
  Set(launch, "wide", std::array{1, 2, 3, 4});
  Set(launch, "flags", std::array{false, true});
  Set(launch, "p", &data[5]);
  Run(launch);
  CHECK(data == Words{42, 2, 1, 104, 5, 1});
}

TEST_CASE_METHOD(Cpu, "arithmetic is not contracted, and min and max skip NaNs") {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  Words data = {bits(1 + 0x1p-12F), bits(1 + 0x1p-11F), 0x7fc00000, 0, 0, 0};
  Run(Load("1, 1, 1", "", R"(
      float a = asfloat(data[0]), b = asfloat(data[1]), nan = asfloat(data[2]);
      data[0] = asuint(a * a - b);
      data[1] = asuint(fma(a, a, -b));
      data[2] = asuint(min(nan, 2.0) + min(3.0, nan) + max(nan, 4.0) + max(5.0, nan));
      data[3] = reversebits(data[3] + 6);
      data[4] = firstbithigh(data[4] + 40) * 10 + countbits(data[4] + 7);
      data[5] = asuint(rsqrt(b - b + 4) + pow(b - b + 2, 3) + floor(-a));)",
           data));
  CHECK(data == Words{0, bits(0x1p-24F), bits(14), 0x60000000, 53, bits(6.5)});
}

TEST_CASE_METHOD(Cpu, "groups of 1,024 reduce through their own groupshared memory") {
  const Words sums = Compute("1024, 1, 1", {40, 1, 1}, 40, "groupshared uint partial[1024];", R"(
      partial[index] = id.x;
      for (uint step = 512; step > 0; step /= 2) {
        GroupMemoryBarrierWithGroupSync();
        if (index >= step) return;
        partial[index] += partial[index + step];
      }
      data[group.x] = partial[0];)");
  CHECK(sums == Generate(40, [](uint32_t g) { return (g * 1024 * 1024) + (1023 * 512); }));
}

TEST_CASE_METHOD(Cpu, "atomics lose no update") {
  const Words data = Compute("64, 1, 1", {2000, 1, 1}, 6, "groupshared uint local;", R"(
      InterlockedAdd(data[0], 1);
      InterlockedMax(data[1], id.x);
      InterlockedOr(data[2], 1u << (id.x % 31));
      for (uint seen = 0, old = 1; old != seen;) {
        old = seen;
        InterlockedCompareExchange(data[3], old, old + 2, seen);
      }
      ((Atomic<float>*)&data[4])->reduceAdd(1);
      if (index == 0) local = 0;
      InterlockedAdd(local, 3);
      GroupMemoryBarrierWithGroupSync();
      if (index == 5) InterlockedAdd(data[5], local);)");
  CHECK(data ==
        Words{128000, 127999, 0x7fffffff, 256000, std::bit_cast<uint32_t>(128000.0F), 384000});
}

TEST_CASE_METHOD(Cpu, "lanes are counted along x first") {
  const Words lanes =
      Compute("8, 8, 1", {1, 1, 1}, 64, "", "data[id.y * 8 + id.x] = WaveGetLaneIndex();");
  CHECK(lanes[(2 * 8) + 3] == 19);
  CHECK(lanes[63] == 31);
}

// 75 threads make two whole waves and one of 11 lanes. Each fifth ends at once, and the rest take
// two branches by their parity.
TEST_CASE_METHOD(Cpu, "wave operations see the lanes that took the same branch") {
  constexpr uint32_t kThreads = 75;
  constexpr uint32_t kResults = 12;
  const Words data = Compute("75, 1, 1", {1, 1, 1}, kThreads * kResults, "", R"(
      if (index % 5 == 0) return;
      uint at = index * 12;
      if (index % 2 == 0) {
        data[at] = WaveActiveBallot(true).x;
        data[at + 1] = WaveActiveSum(index);
        data[at + 2] = WavePrefixSum(uint2(index, 1)).x;
        data[at + 3] = WaveIsFirstLane();
        data[at + 4] = WaveGetConvergedMask();
      } else {
        data[at + 4] = WaveGetConvergedMask();
        data[at + 3] = WaveIsFirstLane();
        data[at + 2] = WavePrefixSum(index);
        data[at + 1] = uint(WaveActiveSum(double(index)));
        data[at] = WaveActiveBallot(true).x;
      }
      data[at + 5] = WaveActiveBallot(true).x;
      data[at + 6] = WaveReadLaneFirst(index);
      data[at + 7] = WaveReadLaneAt(index, 7);
      data[at + 8] = WaveMatch(index % 3).x ^ WaveMatch(uint2(index % 3, index % 2)).x;
      data[at + 9] = WaveActiveAllEqual(index / 32) + 2 * WaveActiveAllEqual(index) +
                     4 * WaveActiveAnyTrue(index == 33) + 8 * WaveActiveAllTrue(index < 70);
      data[at + 10] = WaveActiveMax(index);
      for (uint i = 0; i < index % 4; ++i) data[at + 11] += WaveActiveCountBits(true);)");

  for (uint32_t self = 0; self < kThreads; ++self) {
    const uint32_t base = self / 32 * 32;
    // Adds up `value` over the threads of this wave that did not end.
    const auto sum = [&](auto value) {
      uint32_t total = 0;
      for (uint32_t i = base; i < std::min(base + 32, kThreads); ++i) total += i % 5 ? value(i) : 0;
      return total;
    };
    const auto lanes = [&](auto is_in) {
      return sum([&](uint32_t i) { return is_in(i) << i % 32; });
    };
    const auto with_self = [&](uint32_t i) -> uint32_t { return i % 2 == self % 2; };
    const uint32_t live = lanes([](uint32_t) { return 1U; });
    const uint32_t branch = lanes(with_self);
    const Words expected = {
        branch,
        sum([&](uint32_t i) { return with_self(i) * i; }),
        sum([&](uint32_t i) { return i < self ? with_self(i) * i : 0; }),
        base + std::countr_zero(branch) == self,
        branch,
        live,
        base + std::countr_zero(live),
        base + 7,
        lanes([&](uint32_t i) -> uint32_t { return i % 3 == self % 3 && !with_self(i); }),
        1U + (base == 32 ? 4 : 0) + (base < 64 ? 8 : 0),
        base + std::bit_width(live) - 1,
        sum([&](uint32_t i) { return std::min(i % 4, self % 4); })};
    CAPTURE(self);
    CHECK(Words(&data[self * kResults], &data[self * kResults] + kResults) ==
          (self % 5 == 0 ? Words(kResults) : expected));
  }
}

TEST_CASE_METHOD(Cpu, "whole waves scan and reduce") {
  const Words data = Compute("64, 1, 1", {3, 1, 1}, 192, "",
                             "data[id.x] = WavePrefixSum(2) + 100 * WaveActiveMin(id.x);");
  CHECK(data == Generate(192, [](uint32_t i) { return (i % 32 * 2) + (i / 32 * 3200); }));
}

// Threads 2 and 5 of each group make the access that `kind` selects, with index `bad`.
TEST_CASE_METHOD(Cpu, "an overrun is reported, touches nothing and ends only its thread") {
  const std::string wait = GENERATE("", "GroupMemoryBarrierWithGroupSync();");
  Words data(16);
  Launch launch = Load("4, 2, 1", R"(
      uniform int kind;
      uniform int bad;
      RWStructuredBuffer<uint> words;
      StructuredBuffer<uint> empty;
      RWByteAddressBuffer bytes;
      groupshared uint shared_words[4];)",
                       wait + R"(
      uint local[4] = {1, 2, 3, 4};
      uint3 v = id;
      uint2x2 m = {1, 2, 3, 4};
      uint sink = 0;
      uint64_t old;
      if (index == 2 || index == 5) {
        switch (kind) {
          case 0: words[bad] = 1; break;
          case 1: InterlockedAdd(words[bad], 1); break;
          case 2: sink = empty[bad]; break;
          case 3: local[bad] = 1; break;
          case 4: shared_words[bad] = 1; break;
          case 5: bytes.Store(bad, 1u); break;
          case 6: sink = bytes.Load2(bad).x; break;
          case 7: bytes.InterlockedCompareExchangeU64(bad, 1, 2, old); break;
          case 8: sink = v[bad]; break;
          case 9: v[bad] = 1; break;
          case 10: sink = m[bad].x; break;
          case 11: m[bad] = 1; break;
        }
      })" + wait + "data[group.x * 8 + index] = 1 | (sink + local[kind % 4] + v.x + m[0].x) >> 30;",
                       data);
  launch.groups = {2, 1, 1};
  Words target(12);  // The buffers are its middle four words.
  Set(launch, "words", std::array<uint64_t, 2>{AddressOf(&target[4]), 4});
  Set(launch, "bytes", std::array<uint64_t, 2>{AddressOf(&target[4]), 16});

  const auto attempt = [&](int kind, int index) {
    Set(launch, "kind", kind);
    Set(launch, "bad", index);
    overrun = 0;
    std::ranges::fill(data, 0);
    std::ranges::fill(target, 0);
    Run(launch);
  };
  struct Case {
    int kind;
    int last_good;
    std::vector<int> bad;
    Overrun overrun;
  };
  using enum Overrun;
  for (const Case& c : std::vector<Case>{{0, 3, {4, -1}, kBuffer},
                                         {1, 3, {4}, kBuffer},
                                         {2, -1, {0}, kBuffer},
                                         {3, 3, {4, -1}, kArray},
                                         {4, 3, {4}, kArray},
                                         {5, 12, {16, 2, -4}, kByteAddress},
                                         {6, 4, {12}, kByteAddress},
                                         {7, 8, {16, 4}, kByteAddress},
                                         {8, 2, {3, -1}, kVector},
                                         {9, 2, {3}, kVector},
                                         {10, 1, {2, -1}, kMatrix},
                                         {11, 1, {2}, kMatrix}}) {
    CAPTURE(c.kind);
    if (c.last_good >= 0) {
      attempt(c.kind, c.last_good);
      CHECK(overrun == 0);
      CHECK(data == Words(16, 1));
    }
    for (const int index : c.bad) {
      CAPTURE(index);
      attempt(c.kind, index);
      CHECK(overrun == (uint64_t{kLaunchNumber} << 32 | std::to_underlying(c.overrun)));
      CHECK(data == Generate(16, [](uint32_t i) { return i % 8 != 2 && i % 8 != 5; }));
      CHECK(target == Words(12));
    }
  }
}

TEST_CASE_METHOD(Cpu, "lanes that paused on the way are among the converged ones") {
  CHECK(Compute("64, 1, 1", {1, 1, 1}, 64, "groupshared Atomic<uint> ready;", R"(
      ready.store(1);
      GroupMemoryBarrierWithGroupSync();
      for (uint i = 0; i < 100 && ready.load() == 0; ++i) {}
      data[index] = WaveGetConvergedMask();)") == Words(64, ~0U));
}

TEST_CASE_METHOD(Cpu, "a lane may wait for one that asks which have converged") {
  CHECK(Compute("2, 1, 1", {1, 1, 1}, 2, "", R"(
      uint seen = 0;
      if (index == 1) data[1] = WaveGetConvergedMask();
      for (uint i = 0; i < 1000000 && seen == 0; ++i) InterlockedOr(data[1], 0, seen);
      if (index == 0) data[0] = seen;)") == Words{2, 2});
}

// The first thread runs first, and gives up unless it lets the second run.
TEST_CASE_METHOD(Cpu, "a loop gives way whichever atomic steers it, and by whatever route") {
  const std::string attempt =
      GENERATE("int seen; InterlockedAdd(flag, zero, seen); if (seen != 0) break;",
               "int seen; InterlockedMin(flag, int.maxValue, seen); if (seen != 0) break;",
               "InterlockedCompareStore(flag, 1, 2); if (flag == 2) break;",
               "if (count.sub(1) > 0) break; count.add(1);",
               "if (done) break; if (peek() != 0) done = true;",
               "if (done) break; peek_into(done);", "if (data[1] != 0) break; data[1] = peek();");
  CAPTURE(attempt);
  const Words data = Compute("2, 1, 1", {1, 1, 1}, 2, R"(
      uniform int zero;
      groupshared int flag;
      groupshared Atomic<int> count;
      int peek() { int seen; InterlockedXor(flag, zero, seen); return seen; }
      void peek_into(out bool done) { done = peek() != 0; })",
                             Format(R"(
      if (index == 1) {{ InterlockedAdd(flag, 1); count.add(2); return; }}
      flag = 0;
      count.store(0);
      bool done = false;
      uint turns = 0;
      for (; turns < 1000000; ++turns) {{ {} }}
      data[0] = turns < 1000000;)",
                                    attempt));
  CHECK(data[0] == 1);
}

}  // namespace
}  // namespace kiln::backends
