// The runtime turns a Driver into pooled memory, ordered streams and graphs. Apart from
// LoadedKernels::Load, all of it belongs to one thread, and never waits for the device.

#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "backends/driver.h"
#include "server/runtime/counting_driver.h"
#include "server/runtime/heap.h"
#include "server/runtime/kernel.h"
#include "server/runtime/pinned_pool.h"

namespace kiln::runtime {

// What the sessions of one adapter share. It must outlive all that is made on it.
class Device {
 public:
  static constexpr size_t kStagingBlockBytes = 1 << 20;

  struct Limits {
    // 0 for all that the adapter has.
    uint64_t memory_bytes = 0;
    // As HostHeap takes it.
    uint64_t pinned_bytes = 0;
  };

  Device(std::unique_ptr<backends::Driver> driver, Limits limits)
      : driver_(std::move(driver)),
        device_heap_(driver_,
                     limits.memory_bytes != 0 ? limits.memory_bytes : driver_.info().memory_bytes),
        host_heap_(driver_, limits.pinned_bytes) {}

  CountingDriver& driver() { return driver_; }
  DeviceHeap& device_heap() { return device_heap_; }
  HostHeap& host_heap() { return host_heap_; }
  LoadedKernels& kernels() { return kernels_; }
  // Timelines and overrun reports, each on a cache line of its own.
  PinnedPool& words() { return words_; }
  // What transfers pass through.
  PinnedPool& staging() { return staging_; }

 private:
  CountingDriver driver_;
  DeviceHeap device_heap_;
  HostHeap host_heap_;
  LoadedKernels kernels_{driver_};
  PinnedPool words_{driver_, 64, 1024};
  PinnedPool staging_{driver_, kStagingBlockBytes, 8};
};

}  // namespace kiln::runtime
