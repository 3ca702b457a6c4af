#pragma once

#include <functional>
#include <string_view>
#include <utility>

namespace kiln::runtime {

// For debugging: lets an adapter run one kernel at a time, and says which, so that a fault can be
// put down to it.
class LaunchGate {
 public:
  // Is given a kernel's name before it runs, and an empty one afterwards.
  using Announcer = std::function<void(std::string_view)>;

  explicit LaunchGate(Announcer announce) : announce_(std::move(announce)) {}

  bool TryEnter(std::string_view name) {
    if (std::exchange(taken_, true)) return false;
    announce_(name);
    return true;
  }

  void Leave() {
    taken_ = false;
    announce_("");
  }

 private:
  Announcer announce_;
  bool taken_ = false;
};

}  // namespace kiln::runtime
