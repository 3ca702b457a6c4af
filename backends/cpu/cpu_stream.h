#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "backends/cpu/cpu_graph.h"
#include "backends/driver.h"

namespace kiln::backends {

using CpuTimestamp = std::chrono::steady_clock::time_point;

// On the CPU, device addresses and the driver's ids are pointers.
template <typename T = void>
T* HostPointer(DeviceAddress address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <typename Object, typename Id>
Object* ObjectOf(Id id) {
  return HostPointer<Object>(std::to_underlying(id));
}

// A thread that runs operations in order. Destroying it waits for those that are queued.
class CpuStream {
 public:
  static absl::StatusOr<std::unique_ptr<CpuStream>> Create();

  // Never waits for an operation.
  void Enqueue(const Operation& operation);

 private:
  using Work = std::variant<Operation, CpuGraph::Snapshot>;

  CpuStream();

  void Run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any enqueued_;
  std::vector<Work> queue_;
  std::jthread thread_;
};

}  // namespace kiln::backends
