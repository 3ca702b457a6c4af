// How a thread of a GPU finds its arguments, and ends early.

#ifndef KILN_GPU_LAUNCH_H
#define KILN_GPU_LAUNCH_H

#include "launch.h"

namespace kiln {

// Every thread of a group stores the same address here, so no barrier is needed.
__shared__ const LaunchHeader* launch;

#if defined(__SPIRV__)

__device__ __forceinline__ void EndThread() { kiln_end_thread(); }

#elif defined(__HIP__)

// It ends all the lanes of the hardware's wave.
__device__ __forceinline__ void EndThread() { __builtin_amdgcn_endpgm(); }

#else

__device__ __forceinline__ void EndThread() { asm volatile("exit;"); }

#endif

template <typename Block>
__device__ __forceinline__ const Block& InPlace(const Block& first_parameter) {
#if defined(__HIP__) && !defined(__SPIRV__)
  // Taking the parameter's own address would copy it to each thread's stack.
  return *(const Block*)__builtin_amdgcn_kernarg_segment_ptr();
#else
  return first_parameter;
#endif
}

// Arguments cannot be written, so the group makes a copy in which the links are set.
template <typename... Links, typename Block>
__device__ __forceinline__ const Block& Linked(const Block& block) {
  __shared__ Block copy;
  using Word = unsigned long long;
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  const unsigned index = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  for (unsigned i = index; i < sizeof copy / sizeof(Word); i += threads) {
    Word word = reinterpret_cast<const Word*>(&block)[i];
    ((word = i * sizeof word == Links::kOffset ? Word(&copy) + Links::kContentOffset : word), ...);
    memcpy(reinterpret_cast<Word*>(&copy) + i, &word, sizeof word);
  }
  __syncthreads();
  return copy;
}

}  // namespace kiln

#endif
