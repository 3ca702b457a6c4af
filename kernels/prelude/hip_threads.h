// Threads and waves on AMD. Hardware with 64 lanes runs two of Kiln's waves at once. Lanes are in
// lockstep, so those that a mask names have come to the same call without waiting.
// It follows hip_builtins.h.

#ifndef KILN_HIP_THREADS_H
#define KILN_HIP_THREADS_H

extern "C" __device__ __attribute__((const)) size_t __ockl_get_num_groups(unsigned axis);

#define KILN_BY_AXIS(name) \
  {__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y(), __builtin_amdgcn_##name##_z()}

constexpr int warpSize = 32;

namespace kiln {

__device__ __forceinline__ uint3 ThreadIndex() { return KILN_BY_AXIS(workitem_id); }
__device__ __forceinline__ uint3 GroupIndex() { return KILN_BY_AXIS(workgroup_id); }
__device__ __forceinline__ dim3 GroupSize() { return KILN_BY_AXIS(workgroup_size); }
__device__ __forceinline__ dim3 GroupCount() {
  return {unsigned(__ockl_get_num_groups(0)), unsigned(__ockl_get_num_groups(1)),
          unsigned(__ockl_get_num_groups(2))};
}

__device__ __forceinline__ unsigned HardwareLane() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
__device__ __forceinline__ unsigned Lane() { return HardwareLane() % warpSize; }
// The hardware's number for this wave's lane 0.
__device__ __forceinline__ unsigned FirstLane() { return HardwareLane() & warpSize; }

template <typename T>
__device__ __forceinline__ T Shuffle(unsigned /*lanes*/, T value, unsigned source) {
  int words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute((FirstLane() + source) * 4, word);
  memcpy(&value, words, sizeof value);
  return value;
}

}  // namespace kiln

#define threadIdx kiln::ThreadIndex()
#define blockIdx kiln::GroupIndex()
#define blockDim kiln::GroupSize()
#define gridDim kiln::GroupCount()

__device__ __forceinline__ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ __forceinline__ void __syncwarp(unsigned /*lanes*/ = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__device__ __forceinline__ unsigned __ballot_sync(unsigned lanes, int vote) {
#ifdef __GFX9__
  return unsigned(__builtin_amdgcn_ballot_w64(vote != 0) >> kiln::FirstLane()) & lanes;
#else
  return __builtin_amdgcn_ballot_w32(vote != 0) & lanes;
#endif
}

#include "shim_lockstep.h"

#endif
