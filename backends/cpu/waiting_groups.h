// Running groups that may wait for one another, as they can on a GPU that holds them all at once.

#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace kiln::backends {

// What a group calls, again and again, while it may be waiting for another.
using OnStall = absl::FunctionRef<void()>;

// Calls `run` for each group below `count`, and returns when all have ended. Groups start in order,
// so one can always wait for an earlier one. While they stall and none starts, later ones get
// threads of their own: up to 256 groups, or 32,768 of the kernel's threads, run at once.
void RunWaitingGroups(uint64_t count, uint32_t threads_in_group,
                      absl::FunctionRef<void(uint64_t group, OnStall)> run);

}  // namespace kiln::backends
