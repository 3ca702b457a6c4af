#include "backends/cpu/cpu_stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <system_error>

#include <absl/log/absl_check.h>
#include <oneapi/tbb/task_arena.h>

#include "backends/cpu/cpu_kernel.h"
#include "base/overloaded.h"

namespace kiln::backends {
namespace {

void Execute(const Operation& operation) {
  std::visit(
      Overloaded{
          [](const Copy& copy) {
            std::memcpy(HostPointer(copy.destination), HostPointer(copy.source), copy.size_bytes);
          },
          [](const Fill& fill) {
            if (fill.element_bytes == 1) {
              std::memset(HostPointer(fill.destination), static_cast<int>(fill.value), fill.count);
            } else {
              std::fill_n(HostPointer<uint32_t>(fill.destination), fill.count, fill.value);
            }
          },
          [](const Launch& launch) { ObjectOf<CpuKernel>(launch.kernel)->Run(launch); },
          [](const Signal& signal) {
            std::atomic_ref(*HostPointer<uint64_t>(signal.destination))
                .store(signal.value, std::memory_order_release);
          },
          [](const RecordTimestamp& record) {
            *ObjectOf<CpuTimestamp>(record.timestamp) = std::chrono::steady_clock::now();
          },
          [](const auto& /*graph_or_image*/) {
            ABSL_CHECK(false) << "graphs do not nest, and the CPU has no images";
          },
      },
      operation);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CpuStream>> CpuStream::Create(int urgency) {
  try {
    return std::unique_ptr<CpuStream>(new CpuStream(urgency));
  } catch (const std::system_error& error) {
    return ResourceExhausted("cannot start a stream's thread: {}", error.what());
  }
}

CpuStream::CpuStream(int urgency)
    : thread_([this, urgency](const std::stop_token& stop) {
        if (urgency == 0) return Run(stop);
        using tbb::task_arena;
        task_arena(task_arena::automatic, /*reserved_for_masters=*/1,
                   urgency > 0 ? task_arena::priority::high : task_arena::priority::low)
            .execute([&] { Run(stop); });
      }) {}

void CpuStream::Enqueue(const Operation& operation) {
  const auto* launch = std::get_if<LaunchGraph>(&operation);
  Work work = launch != nullptr ? Work(ObjectOf<CpuGraph>(launch->graph)->snapshot()) : operation;
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
  }
  enqueued_.notify_one();
}

void CpuStream::Run(const std::stop_token& stop) {
  for (std::vector<Work> batch;; batch.clear()) {
    {
      std::unique_lock lock(mutex_);
      if (!enqueued_.wait(lock, stop, [this] { return !queue_.empty(); })) return;
      batch.swap(queue_);
    }
    for (const Work& work : batch) {
      if (const auto* graph = std::get_if<CpuGraph::Snapshot>(&work)) {
        std::ranges::for_each(**graph, Execute);
      } else {
        Execute(std::get<Operation>(work));
      }
    }
  }
}

}  // namespace kiln::backends
