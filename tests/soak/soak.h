#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln::soak {

struct SoakOptions {
  std::string adapter;
  uint64_t faults = 1000;
  // If not 0, the loops stop causing faults after this long.
  uint64_t seconds = 0;
  uint64_t clients = 16;
  uint64_t seed = 1;
  // The command of painter.py, of which one runs on each transport; or empty.
  std::vector<std::string> painter;
};

// Starts a private daemon and its tenants, each as `kiln-soak --tenant`, and kills both at random.
// Fails on a wrong byte or picture, a tenant that stands still, or a daemon that has grown.
absl::Status Soak(const SoakOptions& options);

// The child's side. It finds its tally on the descriptor where children find their parent.
absl::Status BeTenant(const std::string& address, uint64_t seed);

}  // namespace kiln::soak
