// CUDA's warp functions that follow from a target's __ballot_sync, kiln::Lane and kiln::Shuffle.

#ifndef KILN_SHIM_WAVES_H
#define KILN_SHIM_WAVES_H

__device__ inline int __any_sync(unsigned lanes, int vote) {
  return __ballot_sync(lanes, vote) != 0;
}
__device__ inline int __all_sync(unsigned lanes, int vote) {
  return __ballot_sync(lanes, !vote) == 0;
}

// `width` splits the wave into parts, inside which lanes are counted.
template <typename T>
__device__ T __shfl_sync(unsigned lanes, T value, int source, int width = warpSize) {
  return kiln::Shuffle(lanes, value, (kiln::Lane() & -width) | (source & (width - 1)));
}

template <typename T>
__device__ T __shfl_up_sync(unsigned lanes, T value, unsigned distance, int width = warpSize) {
  const unsigned lane = kiln::Lane();
  return kiln::Shuffle(lanes, value, lane % width < distance ? lane : lane - distance);
}

template <typename T>
__device__ T __shfl_xor_sync(unsigned lanes, T value, int flipped) {
  return kiln::Shuffle(lanes, value, (kiln::Lane() ^ flipped) % warpSize);
}

#endif
