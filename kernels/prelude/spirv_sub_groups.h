// Barriers and waves on OpenCL's GPUs, where a wave is a sub-group, whose lanes are in lockstep. It
// follows spirv_threads.h.

#ifndef KILN_SPIRV_SUB_GROUPS_H
#define KILN_SPIRV_SUB_GROUPS_H

using KilnBallot = unsigned __attribute__((ext_vector_type(4)));
__device__ KilnBallot sub_group_ballot(int vote);
__device__ unsigned sub_group_shuffle(unsigned value, unsigned source);

namespace kiln {

struct Thread {
  unsigned round;
};

template <typename T>
__device__ T Shuffle(unsigned /*lanes*/, T value, unsigned source) {
  unsigned words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = sub_group_shuffle(word, source);
  memcpy(&value, words, sizeof value);
  return value;
}

__shared__ unsigned meeting_living[2];

}  // namespace kiln

// Threads are suspended only at barriers, so each meeting is one.
extern "C" __device__ unsigned kiln_meet(kiln::Thread* thread, unsigned place) {
  // This adds 0. Without it, Intel's CPU driver keeps one place for all threads across the barrier.
  place += kiln::IndexInGroup() >> 20;
  const kiln::Vote living(kiln::meeting_living, ++thread->round, place != kiln::kEnded);
  kiln::Barrier();
  return living.any() ? place : kiln::kLeave;
}

__device__ inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__device__ inline void __threadfence_block() { __threadfence(); }
__device__ inline void __syncthreads() { kiln_suspend(); }
// OpenCL's barrier for a sub-group would need every lane.
__device__ inline void __syncwarp(unsigned /*lanes*/ = ~0u) { __threadfence(); }

__device__ inline unsigned __ballot_sync(unsigned lanes, int vote) {
  return sub_group_ballot(vote != 0).x & lanes;
}

#include "shim_lockstep.h"

#endif
