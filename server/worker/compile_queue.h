#pragma once

#include <cstdint>
#include <deque>
#include <utility>

#include <absl/functional/any_invocable.h>

namespace kiln::worker {

// Where one session's compiles wait. A compiler serves its requests in order, and is given only a
// few of each session's at once, so sessions take turns. It belongs to the executor's thread.
class CompileQueue {
 public:
  using Start = absl::AnyInvocable<void() &&>;

  explicit CompileQueue(uint64_t most_at_once) : places_(most_at_once) {}

  // Calls `start` now, or from OnFinished, which must follow it once.
  void Add(Start start) {
    waiting_.push_back(std::move(start));
    StartNext();
  }
  void OnFinished() {
    ++places_;
    StartNext();
  }
  void DropWaiting() { waiting_.clear(); }

 private:
  void StartNext() {
    if (places_ == 0 || waiting_.empty()) return;
    --places_;
    Start start = std::move(waiting_.front());
    waiting_.pop_front();
    std::move(start)();
  }

  uint64_t places_;
  std::deque<Start> waiting_;
};

}  // namespace kiln::worker
