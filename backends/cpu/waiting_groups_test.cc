#include "backends/cpu/waiting_groups.h"

#include <atomic>
#include <ctime>
#include <mutex>
#include <set>
#include <thread>

#include <catch2/catch_test_macros.hpp>
#include <pthread.h>

namespace kiln::backends {
namespace {

// Keeps stalling until `is_over`, or for so much of the thread's own processor time.
void StallFor(int64_t milliseconds, OnStall on_stall, auto is_over) {
  const auto now = [] {
    timespec time = {};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
  };
  for (const int64_t end = now() + milliseconds; now() < end && !is_over();) on_stall();
}

TEST_CASE("256 groups can all wait for the last") {
  std::atomic<int> started = 0;
  std::atomic<int> met = 0;
  RunWaitingGroups(256, 1, [&](uint64_t /*group*/, OnStall on_stall) {
    ++started;
    StallFor(2000, on_stall, [&] { return started == 256; });
    if (started == 256) ++met;
  });
  CHECK(met == 256);
}

TEST_CASE("groups that are only slow get few threads") {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  RunWaitingGroups(256, 1, [&](uint64_t /*group*/, OnStall on_stall) {
    StallFor(10, on_stall, [] { return false; });
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  CHECK(threads.size() < std::thread::hardware_concurrency() + 64);
}

TEST_CASE("every group runs though no thread can start") {
  // No address space holds such a stack. TBB's own threads do not take the default.
  pthread_attr_t usual;
  pthread_attr_t impossible;
  REQUIRE(pthread_getattr_default_np(&usual) == 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  REQUIRE(pthread_setattr_default_np(&impossible) == 0);
  CHECK_THROWS(std::jthread([] {}));

  const uint32_t count = std::thread::hardware_concurrency() + 4;
  std::atomic<uint32_t> ended = 0;
  CHECK_NOTHROW(RunWaitingGroups(count, 1, [&](uint64_t /*group*/, OnStall on_stall) {
    StallFor(20, on_stall, [] { return false; });
    ++ended;
  }));
  CHECK(ended == count);
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  pthread_attr_destroy(&impossible);
}

}  // namespace
}  // namespace kiln::backends
