#pragma once

#include <utility>

namespace kiln::runtime {

// For debugging: lets an adapter run one kernel at a time, so that a fault can be put down to it.
class LaunchGate {
 public:
  bool TryEnter() { return !std::exchange(taken_, true); }
  void Leave() { taken_ = false; }

 private:
  bool taken_ = false;
};

}  // namespace kiln::runtime
