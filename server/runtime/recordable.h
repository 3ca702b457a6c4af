// How work that the worker's core knows nothing of gets into submissions and graphs. For each
// submission the core
//   1. asks its recordables and their dependencies for their kernels, and loads those;
//   2. prepares each dependency, once;
//   3. records each recordable, once; or launches a graph into which it was recorded earlier.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "server/runtime/accesses.h"
#include "server/runtime/command_list.h"
#include "server/runtime/kernel_sources.h"

namespace kiln::runtime {

class Stream;

// State that recordables share, and that may change between two launches of a graph. Those that
// share one never run side by side in a graph.
class Dependency {
 public:
  virtual ~Dependency() = default;

  // What it needs as things are now. It may leave out those that it has used already, and must be
  // quick if nothing has changed.
  virtual KernelList Kernels() const = 0;
  // Decides what its recordables would run now. No kernel may be missing.
  virtual absl::Status Plan() { return absl::OkStatus(); }
  // Adds what must come first in a submission that runs its recordables `runs` times in all.
  // If that is once, a submission with the same `serial` as the last repeats it, in any worker.
  virtual absl::Status Prepare(CommandList& list, const Stream& stream, uint32_t runs,
                               std::optional<uint32_t> serial) = 0;

  // The serial that it would have next. Any larger one will do as well, and costs a command. It
  // starts anywhere, so as not to repeat one that an earlier worker left on the device.
  uint32_t& next_serial() { return next_serial_; }

  // The next Invalidate calls `callback`, unless that has ended.
  void OnInvalidated(std::weak_ptr<const std::function<void()>> callback) {
    if (callbacks_.size() == callbacks_.capacity()) {
      std::erase_if(callbacks_, [](const auto& each) { return each.expired(); });
      callbacks_.reserve(2 * callbacks_.size());
    }
    callbacks_.push_back(std::move(callback));
  }

 protected:
  // Has graphs drop what was recorded so far, with the memory that it holds.
  void Invalidate() {
    for (const auto& each : std::exchange(callbacks_, {})) {
      if (const auto callback = each.lock()) (*callback)();
    }
  }

 private:
  uint32_t next_serial_ = std::random_device()() / 2;
  std::vector<std::weak_ptr<const std::function<void()>>> callbacks_;
};

// A command that has been checked.
struct Recordable {
  // Holds what the command uses, its dependency included. A graph's list may be recorded while no
  // submission is being prepared.
  std::function<absl::Status(CommandList&)> record;
  // Adds what it reads and writes, once its dependency is planned. Only a fault calls for that.
  std::function<void(Accesses&)> add_accesses;
  KernelList kernels;
  Dependency* dependency = nullptr;
};

}  // namespace kiln::runtime
