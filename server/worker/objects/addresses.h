// Where pools lie among the device's addresses.

#pragma once

#include <cstdint>

#include "proto/wire_limits.h"
#include "server/runtime/memory/slab_pool.h"

namespace kiln::worker {

// Far from where Linux and the sanitizers put anything, so that the next worker finds them free.
#ifdef __SANITIZE_THREAD__
inline constexpr backends::DeviceAddress kFirstPoolAddress = 0x10'0000'0000;  // Seven fit there.
#else
inline constexpr backends::DeviceAddress kFirstPoolAddress = 0x1100'0000'0000;
#endif

constexpr backends::DeviceAddress PoolAddress(uint64_t slot) {
  return kFirstPoolAddress + (slot * runtime::SlabPool::kAddressRangeBytes);
}

// It follows all the sessions' pools.
inline constexpr backends::DeviceAddress kSharedPoolAddress = PoolAddress(kMaxSessionsPerAdapter);

}  // namespace kiln::worker
