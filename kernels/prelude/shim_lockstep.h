// CUDA's warp functions that follow from __ballot_sync and kiln::Shuffle where lanes are in
// lockstep.

#ifndef KILN_SHIM_LOCKSTEP_H
#define KILN_SHIM_LOCKSTEP_H

#define KILN_LOCKSTEP 1

__device__ __forceinline__ unsigned __activemask() { return __ballot_sync(~0u, 1); }

// Each round takes the value of the lowest lane that is left, and drops all lanes that have it.
template <typename T>
__device__ unsigned __match_any_sync(unsigned lanes, T value) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  unsigned matching = 0;
  for (unsigned left = __ballot_sync(lanes, 1); left != 0;) {
    const unsigned equal = __ballot_sync(left, kiln::Shuffle(lanes, bits, __ffs(left) - 1) == bits);
    if (equal >> kiln::Lane() & 1) matching = equal;
    left &= ~equal;
  }
  return matching;
}

template <typename T>
__device__ unsigned __match_all_sync(unsigned lanes, T value, int* all_equal) {
  *all_equal = __match_any_sync(lanes, value) == __ballot_sync(lanes, 1);
  return *all_equal ? lanes : 0;
}

#endif
