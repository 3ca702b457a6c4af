#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <absl/functional/any_invocable.h>

namespace kiln {

// Threads for tasks that block, which start in the order they were posted. Destroying the pool
// waits for all of them. Thread-safe.
class ThreadPool {
 public:
  using Task = absl::AnyInvocable<void() &&>;

  explicit ThreadPool(int thread_count) {
    for (int i = 0; i < thread_count; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) {
        while (Task task = Next(stop)) std::move(task)();
      });
    }
  }

  void Post(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

 private:
  Task Next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, [this] { return !tasks_.empty(); })) return nullptr;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Task> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace kiln
