#pragma once

#include <cstdint>
#include <deque>
#include <utility>

#include <absl/functional/any_invocable.h>

namespace kiln::worker {

// Where compiles or builds wait, so that only a few run at once. With one for each session,
// sessions take turns. It belongs to the executor's thread.
class TurnQueue {
 public:
  using Start = absl::AnyInvocable<void() &&>;

  explicit TurnQueue(uint64_t most_at_once) : most_at_once_(most_at_once) {}

  bool empty() const { return running_ == 0; }

  // Calls `start` now, or from OnFinished, which must follow it once.
  void Add(Start start) {
    waiting_.push_back(std::move(start));
    StartNext();
  }
  void OnFinished() {
    --running_;
    StartNext();
  }
  void DropWaiting() { waiting_.clear(); }

 private:
  void StartNext() {
    if (running_ == most_at_once_ || waiting_.empty()) return;
    ++running_;
    Start start = std::move(waiting_.front());
    waiting_.pop_front();
    std::move(start)();
  }

  uint64_t most_at_once_;
  uint64_t running_ = 0;
  std::deque<Start> waiting_;
};

}  // namespace kiln::worker
