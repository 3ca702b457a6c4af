#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/status.h"

namespace kiln::soak {

// What a tenant has done, in memory that the soak reads.
struct Tally {
  // Rounds in which it has checked all of its data.
  std::atomic<uint64_t> rounds;
  std::atomic<uint64_t> aborts;
};

// A client that works and checks its own data, until it is killed or something is wrong. A seed
// that is a multiple of 4 has it use gRPC.
absl::Status RunTenant(const std::string& address, uint64_t seed, Tally& tally);

}  // namespace kiln::soak
