// How a thread finds its place, waits and ends in SPIR-V. It follows spirv_builtins.h.
//
// OpenCL cannot end a thread, and all of a group must come to the same barrier. So a thread that
// must wait suspends itself, and server/compile/toolchain/suspensions.h makes the kernel one loop,
// at the end of which the whole group meets, ended threads too.

#ifndef KILN_SPIRV_THREADS_H
#define KILN_SPIRV_THREADS_H

KILN_PURE size_t get_local_id(unsigned axis);
KILN_PURE size_t get_group_id(unsigned axis);
KILN_PURE size_t get_num_groups(unsigned axis);
__device__ void barrier(unsigned fences);

constexpr int warpSize = 32;

namespace kiln {

// What a thread keeps from one meeting to the next. It starts as zeros.
struct Thread;

// The place of a thread that has ended, and two answers of kiln_meet.
constexpr unsigned kEnded = 0;
constexpr unsigned kStay = 0;
constexpr unsigned kLeave = ~0u;

// The wrapper defines this.
__device__ inline dim3 GroupSize();

// Groups are launched flat, because a driver may form its sub-groups along x only.
__device__ inline unsigned IndexInGroup() { return get_local_id(0); }
__device__ inline unsigned Lane() { return IndexInGroup() % warpSize; }

__device__ inline uint3 ThreadIndex() {
  const unsigned i = IndexInGroup();
  const dim3 size = GroupSize();
  return {i % size.x, i / size.x % size.y, i / (size.x * size.y)};
}

// Whether something holds for any thread of the group. `stamps` are shared, and need no first
// value: a stale one can only give a wrong "yes", the same to every thread, which costs a meeting.
class Vote {
 public:
  __device__ Vote(unsigned (&stamps)[2], unsigned round, bool holds)
      : stamp_(stamps[round % 2]), round_(round) {
    if (holds) stamp_ = round;
  }
  // After the barrier.
  __device__ bool any() const { return stamp_ == round_; }

 private:
  volatile unsigned& stamp_;  // Or a compiler could choose any answer for one that is never set.
  const unsigned round_;
};

__device__ inline void Barrier() {
  constexpr unsigned kLocalAndGlobalMemory = 3;
  barrier(kLocalAndGlobalMemory);
}

}  // namespace kiln

// The toolchain replaces each call of the first three, and calls the last.
extern "C" {
// An address that is kept across a suspension would keep the thread out of registers.
__device__ kiln::Thread* kiln_this_thread();
__device__ void kiln_suspend();
[[noreturn]] __device__ void kiln_end_thread();
// `place` numbers the call at which the thread is suspended. The answer is `place` if it may go on,
// kStay if it must wait for another meeting, and kLeave once all threads have ended.
__device__ unsigned kiln_meet(kiln::Thread* thread, unsigned place);
}

#define KILN_BY_AXIS(name) {unsigned(name(0)), unsigned(name(1)), unsigned(name(2))}
#define threadIdx kiln::ThreadIndex()
#define blockIdx (uint3 KILN_BY_AXIS(get_group_id))
#define blockDim kiln::GroupSize()
#define gridDim (dim3 KILN_BY_AXIS(get_num_groups))

#endif
