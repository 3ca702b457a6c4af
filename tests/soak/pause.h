#pragma once

#include <cstdint>

#include "base/status.h"
#include "tests/soak/soak.h"

namespace kiln::soak {

// Prints how long idle sessions, which share `memory_bytes`, cannot work after each of a few
// faults: from when it is caused until each has run a kernel. The daemon backs off as it does by
// default.
absl::Status MeasurePause(const SoakOptions& options, uint64_t memory_bytes);

}  // namespace kiln::soak
