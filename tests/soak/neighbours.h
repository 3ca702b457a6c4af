#pragma once

#include "base/status.h"
#include "tests/soak/soak.h"

namespace kiln::soak {

// Prints the rate that a 200 Hz loop of small steps keeps, and what it costs its worker: alone, and
// beside a session that keeps 32 streams full of kernels of a millisecond.
absl::Status MeasureNeighbours(const SoakOptions& options);

}  // namespace kiln::soak
