// The runtime turns a Driver into pooled memory, ordered streams and graphs. Apart from
// LoadedKernels::Load, all of it belongs to one thread, and never waits for the device.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "backends/driver.h"
#include "server/control/flight_board.h"
#include "server/runtime/counting_driver.h"
#include "server/runtime/launch/kernel.h"
#include "server/runtime/launch/kernel_log.h"
#include "server/runtime/memory/hardware_images.h"
#include "server/runtime/memory/heap.h"
#include "server/runtime/memory/pinned_pool.h"
#include "server/runtime/memory/slab_pool.h"
#include "server/runtime/timestamp.h"
#include "server/runtime/tracer.h"

namespace kiln::runtime {

// For debugging: lets an adapter run one kernel at a time, so that a fault can be put down to it.
class LaunchGate {
 public:
  bool TryEnter() { return !std::exchange(taken_, true); }
  void Leave() { taken_ = false; }

 private:
  bool taken_ = false;
};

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

  // If there is a `board`, what the device reports lies there, and so outlives this process.
  Device(std::unique_ptr<backends::Driver> driver, Limits limits, FlightBoard* board = nullptr)
      : driver_(std::move(driver)),
        device_heap_(driver_,
                     limits.memory_bytes != 0 ? limits.memory_bytes : driver_.info().memory_bytes),
        host_heap_(driver_, limits.pinned_bytes),
        timelines_(WordsOn(board, FlightBoard::Words::kTimelines)),
        overruns_(WordsOn(board, FlightBoard::Words::kOverruns)) {}

  CountingDriver& driver() { return driver_; }
  DeviceHeap& device_heap() { return device_heap_; }
  HostHeap& host_heap() { return host_heap_; }
  LoadedKernels& kernels() { return kernels_; }
  // The words in which the device stores streams' points, and kernels report failed checks.
  PinnedPool& timelines() { return timelines_; }
  PinnedPool& overruns() { return overruns_; }
  // What transfers pass through.
  PinnedPool& staging() { return staging_; }
  // What kernels print to.
  PinnedPool& logs() { return logs_; }
  TimestampPool& timestamps() { return timestamps_; }
  HardwareImages& images() { return images_; }
  Tracer& tracer() { return tracer_; }

  // If there is to be one, set it before any work is made.
  std::optional<LaunchGate>& launch_gate() { return launch_gate_; }

  // Gives back all the memory that is only kept for later.
  void Trim() {
    device_heap_.budget().evict();
    for (Heap* heap : std::initializer_list<Heap*>{&device_heap_, &host_heap_}) {
      for (SlabPool* pool : heap->budget().pools) pool->Trim(0);
    }
  }

  // Freeing pinned memory or an image stalls every session, so do it when the adapter is idle.
  bool has_retired() const { return host_heap_.has_retired() || images_.has_retired(); }
  void FreeRetired() {
    host_heap_.UnpinRetired();
    images_.FreeRetired();
  }

 private:
  PinnedPool WordsOn(FlightBoard* board, FlightBoard::Words kind) {
    PinnedPool::Source source;
    if (board != nullptr) source = std::bind_front(&FlightBoard::TakeWords, board, kind);
    return {driver_, FlightBoard::kWordBytes, 1024, std::move(source)};
  }

  CountingDriver driver_;
  DeviceHeap device_heap_;
  HostHeap host_heap_;
  LoadedKernels kernels_{driver_};
  PinnedPool timelines_;
  PinnedPool overruns_;
  PinnedPool staging_{driver_, kStagingBlockBytes, 8};
  PinnedPool logs_{driver_, KernelLog::kUsualBytes, 16};
  TimestampPool timestamps_{driver_};
  HardwareImages images_{driver_, device_heap_.budget()};
  Tracer tracer_;
  std::optional<LaunchGate> launch_gate_;
};

}  // namespace kiln::runtime
