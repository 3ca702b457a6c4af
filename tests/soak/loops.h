#pragma once

#include <cstdint>

#include "base/status.h"
#include "tests/soak/soak.h"

namespace kiln::soak {

// Runs ordinary render loops, which handle no error, beside a session that causes faults. They hold
// `memory_bytes` in all. Fails on any error or wrong picture, and prints the pauses that they saw.
absl::Status SoakLoops(const SoakOptions& options, uint64_t memory_bytes);

}  // namespace kiln::soak
