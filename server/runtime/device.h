// The runtime turns a Driver into pooled memory, ordered streams and graphs. Apart from
// LoadedKernels::Load, all of it belongs to one thread, and never waits for the device.

#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "backends/driver.h"
#include "server/runtime/counting_driver.h"
#include "server/runtime/kernel.h"
#include "server/runtime/pinned_pool.h"

namespace kiln::runtime {

class SlabPool;

// The device memory that all sessions' pools hold.
struct MemoryBudget {
  uint64_t limit_bytes = 0;
  uint64_t held_bytes = 0;
  // When memory runs out, each gives up its empty slabs.
  std::vector<SlabPool*> pools;
};

// What the sessions of one adapter share. It must outlive all that is made on it.
class Device {
 public:
  static constexpr size_t kStagingBlockBytes = 1 << 20;

  // A limit of 0 is all that the adapter has.
  explicit Device(std::unique_ptr<backends::Driver> driver, uint64_t memory_limit_bytes = 0)
      : driver_(std::move(driver)),
        budget_{memory_limit_bytes != 0 ? memory_limit_bytes : driver_.info().memory_bytes} {}

  CountingDriver& driver() { return driver_; }
  MemoryBudget& budget() { return budget_; }
  LoadedKernels& kernels() { return kernels_; }
  // Timelines and overrun reports, each on a cache line of its own.
  PinnedPool& words() { return words_; }
  // What transfers pass through.
  PinnedPool& staging() { return staging_; }

 private:
  CountingDriver driver_;
  MemoryBudget budget_;
  LoadedKernels kernels_{driver_};
  PinnedPool words_{driver_, 64, 1024};
  PinnedPool staging_{driver_, kStagingBlockBytes, 8};
};

}  // namespace kiln::runtime
