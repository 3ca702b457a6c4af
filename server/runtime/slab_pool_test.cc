#include "server/runtime/slab_pool.h"

#include <map>
#include <random>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "tests/status_matchers.h"

namespace kiln::runtime {
namespace {

using testing::Ok;

constexpr uint64_t kMiB = 1 << 20;

Device CpuDevice(uint64_t limit_bytes) {
  return Device(Ok(backends::CpuBackend().open(0)), limit_bytes);
}

TEST_CASE("blocks never overlap, and all memory goes back when they are freed") {
  Device device = CpuDevice(0);
  const auto pool = Ok(SlabPool::Create(device, {.keep_bytes = 0}));
  std::mt19937 random(1);
  std::map<uint64_t, SlabPool::Range> live;
  for (int step = 0; step < 20'000; ++step) {
    if (live.size() > random() % 300) {
      const auto victim = std::next(live.begin(), static_cast<int>(random() % live.size()));
      pool->Free(live.extract(victim).mapped());
      continue;
    }
    const uint64_t size = random() % (2U << (random() % 23));
    const SlabPool::Range block = Ok(pool->Allocate(size));
    REQUIRE((block.size >= size && block.address % SlabPool::kBlockAlignment == 0));
    const auto after = live.lower_bound(block.address);
    REQUIRE((after == live.end() || block.address + block.size <= after->first));
    REQUIRE((after == live.begin() ||
             std::prev(after)->first + std::prev(after)->second.size <= block.address));
    live[block.address] = block;
  }
  for (const auto& [address, block] : live) pool->Free(block);
  CHECK(pool->used_bytes() == 0);
  CHECK(pool->pooled_bytes() == 0);
  CHECK(device.budget().held_bytes == 0);
}

TEST_CASE("slabs double, so that many blocks need few descriptors") {
  Device device = CpuDevice(0);
  const auto pool = Ok(SlabPool::Create(device, {}));
  std::vector<SlabPool::Range> blocks(1024);
  for (auto& block : blocks) block = Ok(pool->Allocate(kMiB));
  // 2, 2, 4, ..., 256 MiB, then two more of 256.
  CHECK(device.driver().calls()["CreateSlab"] == 11);
  for (const auto& block : blocks) pool->Free(block);
  CHECK(pool->pooled_bytes() <= 512 * kMiB);
}

TEST_CASE("near the limit, a pool takes only what it needs, and then refuses") {
  Device device = CpuDevice(22 * kMiB);
  const auto pool = Ok(SlabPool::Create(device, {}));
  const std::array blocks = {Ok(pool->Allocate(16 * kMiB)), Ok(pool->Allocate(6 * kMiB))};
  testing::CheckFails(pool->Allocate(1), absl::StatusCode::kResourceExhausted, {"23068672"});
  for (const auto& block : blocks) pool->Free(block);
  pool->Free(Ok(pool->Allocate(22 * kMiB)));
}

}  // namespace
}  // namespace kiln::runtime
