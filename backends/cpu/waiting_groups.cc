#include "backends/cpu/waiting_groups.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace kiln::backends {
namespace {

constexpr uint32_t kMostGroupsAtOnce = 256;
// The stack of each takes some pages.
constexpr uint32_t kMostFibersAtOnce = 32'768;
constexpr auto kPatience = std::chrono::milliseconds(2);

class WaitingGroups {
 public:
  WaitingGroups(uint64_t count, uint32_t most_at_once,
                absl::FunctionRef<void(uint64_t, OnStall)> run)
      : count_(count), most_at_once_(most_at_once), run_(run) {}

  ~WaitingGroups() {
    std::vector<std::jthread> to_join;  // Outside the lock, which they may still take.
    const std::scoped_lock lock(mutex_);
    to_join.swap(extra_threads_);
  }

  // Runs groups until none is left to start.
  void Work() {
    for (uint64_t group = next_++; group < count_; group = next_++) {
      run_(group, [this] { Stall(); });
    }
  }

 private:
  void Stall() {
    std::this_thread::yield();
    const std::scoped_lock lock(mutex_);
    const uint64_t next = next_;
    if (next >= count_ || extra_threads_.size() + 1 >= most_at_once_) return;
    const auto now = std::chrono::steady_clock::now();
    if (next == next_at_stall_) {
      if (now < stalled_since_ + kPatience) return;
      extra_threads_.emplace_back([this] { Work(); });
    }
    next_at_stall_ = next;
    stalled_since_ = now;
  }

  const uint64_t count_;
  const uint32_t most_at_once_;
  const absl::FunctionRef<void(uint64_t, OnStall)> run_;
  std::atomic<uint64_t> next_ = 0;

  std::mutex mutex_;  // Guards the rest. No thread is added once every group has started.
  uint64_t next_at_stall_ = 0;
  std::chrono::steady_clock::time_point stalled_since_;
  std::vector<std::jthread> extra_threads_;
};

}  // namespace

void RunWaitingGroups(uint64_t count, uint32_t threads_in_group,
                      absl::FunctionRef<void(uint64_t group, OnStall)> run) {
  WaitingGroups groups(count, std::min(kMostGroupsAtOnce, kMostFibersAtOnce / threads_in_group),
                       run);
  const auto cores = std::min<uint64_t>(count, tbb::this_task_arena::max_concurrency());
  tbb::parallel_for(uint64_t{0}, cores, [&](uint64_t /*core*/) { groups.Work(); });
}

}  // namespace kiln::backends
