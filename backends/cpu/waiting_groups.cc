#include "backends/cpu/waiting_groups.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace kiln::backends {
namespace {

constexpr uint32_t kMostGroupsAtOnce = 256;
// The stack of each takes some pages.
constexpr uint32_t kMostFibersAtOnce = 32'768;
// For each core. Time here is the process's processor time, so a busy machine does not look like a
// stall.
constexpr std::clock_t kFirstPatience = CLOCKS_PER_SEC / 500;

class WaitingGroups {
 public:
  WaitingGroups(uint64_t count, uint32_t most_at_once, int cores,
                absl::FunctionRef<void(uint64_t, OnStall)> run)
      : count_(count), most_at_once_(most_at_once), run_(run), patience_(kFirstPatience * cores) {}

  ~WaitingGroups() {
    std::vector<std::jthread> to_join;  // Outside the lock, which they may still take.
    const std::scoped_lock lock(mutex_);
    to_join.swap(extra_threads_);
  }

  // Runs groups until none is left to start.
  void Work() {
    for (uint64_t group = next_++; group < count_; group = next_++) {
      std::optional<std::clock_t> first_stall;
      run_(group, [&] {
        if (!first_stall) first_stall = std::clock();
        Stall();
      });
      if (!first_stall) continue;
      // This one ended, so others that take as long may well be working too.
      const std::scoped_lock lock(mutex_);
      patience_ = std::max(patience_, std::clock() - *first_stall);
    }
  }

 private:
  void Stall() {
    std::this_thread::yield();
    const std::scoped_lock lock(mutex_);
    const uint64_t next = next_;
    if (next >= count_ || extra_threads_.size() + 1 >= most_at_once_) return;
    const std::clock_t now = std::clock();
    if (next == next_at_stall_) {
      if (now < stalled_since_ + patience_) return;
      AddThreads(count_ - next);
    }
    next_at_stall_ = next;
    stalled_since_ = now;
  }

  // Threads and patience double together. Groups that are only slow then end after a few steps, and
  // those that do wait reach the limit in eight.
  void AddThreads(uint64_t groups_left) {
    const uint64_t running = extra_threads_.size() + 1;
    try {
      for (uint64_t i = std::min({running, most_at_once_ - running, groups_left}); i > 0; --i) {
        extra_threads_.emplace_back([this] { Work(); });
      }
      patience_ *= 2;
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system has no thread to spare. If the stall lasts, it is asked again.
    }
  }

  const uint64_t count_;
  const uint32_t most_at_once_;
  const absl::FunctionRef<void(uint64_t, OnStall)> run_;
  std::atomic<uint64_t> next_ = 0;

  std::mutex mutex_;  // Guards the rest. No thread is added once every group has started.
  uint64_t next_at_stall_ = 0;
  std::clock_t stalled_since_ = 0;
  std::clock_t patience_;
  std::vector<std::jthread> extra_threads_;
};

}  // namespace

void RunWaitingGroups(uint64_t count, uint32_t threads_in_group,
                      absl::FunctionRef<void(uint64_t group, OnStall)> run) {
  const int cores = tbb::this_task_arena::max_concurrency();
  WaitingGroups groups(count, std::min(kMostGroupsAtOnce, kMostFibersAtOnce / threads_in_group),
                       cores, run);
  tbb::parallel_for(uint64_t{0}, std::min<uint64_t>(count, cores),
                    [&](uint64_t /*core*/) { groups.Work(); });
}

}  // namespace kiln::backends
