// CUDA's barrier and warp functions. Each of those is one exchange of values among the lanes of its
// mask.

#ifndef KILN_CPU_WAVES_H
#define KILN_CPU_WAVES_H

#include "cpu_threads.h"

constexpr int warpSize = kiln::cpu_abi::kWaveSize;

namespace kiln {

inline unsigned Lane() { return IndexInGroup() % warpSize; }

template <typename T>
const cpu_abi::Exchange& Exchange(unsigned lanes, T value) {
  unsigned long long bits = 0;
  static_assert(sizeof value <= sizeof bits);
  memcpy(&bits, &value, sizeof value);
  const Suspension suspension;
  return kiln_scheduler.exchange(lanes, bits);
}

// A lane that asks for one which took no part gets its own value.
template <typename T>
T Shuffle(unsigned lanes, T value, unsigned source) {
  const cpu_abi::Exchange& exchange = Exchange(lanes, value);
  if (exchange.lanes >> source & 1) memcpy(&value, &exchange.values[source], sizeof value);
  return value;
}

// The lanes that gave the same value as this one.
inline unsigned Matching(const cpu_abi::Exchange& exchange) {
  const unsigned long long own = exchange.values[Lane()];
  unsigned lanes = 0;
  for (unsigned i = 0; i < warpSize; ++i) lanes |= unsigned(exchange.values[i] == own) << i;
  return lanes & exchange.lanes;
}

}  // namespace kiln

inline void __syncthreads() { kiln::Barrier(); }

inline void __syncwarp(unsigned lanes = ~0u) { kiln::Exchange(lanes, 0); }

inline unsigned __ballot_sync(unsigned lanes, int vote) {
  return kiln::Exchange(lanes, vote).nonzero;
}

// The lanes that have come to the same call.
[[gnu::noinline]] inline unsigned __activemask() {
  return kiln::Matching(kiln::Exchange(kiln::cpu_abi::kAnyLanes, __builtin_return_address(0)));
}

template <typename T>
unsigned __match_any_sync(unsigned lanes, T value) {
  return kiln::Matching(kiln::Exchange(lanes, value));
}

template <typename T>
unsigned __match_all_sync(unsigned lanes, T value, int* all_equal) {
  const kiln::cpu_abi::Exchange& exchange = kiln::Exchange(lanes, value);
  *all_equal = kiln::Matching(exchange) == exchange.lanes;
  return *all_equal ? lanes : 0;
}

#endif
