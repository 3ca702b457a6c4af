// Barriers, waves and waiting on OpenCL's CPU drivers, which run a group's threads in turn from one
// barrier to the next. A thread that spun would keep the rest from running, and PoCL's sub-groups
// are wrong once lanes have parted. So both are suspensions too, and lanes exchange values through
// the group's memory. It follows spirv_threads.h.

#ifndef KILN_SPIRV_TURNS_H
#define KILN_SPIRV_TURNS_H

namespace kiln {

// What a thread shows its wave at a meeting. Lanes that name the same lanes take part in one
// exchange. With no lanes, the value is one of the constants below.
struct Offer {
  unsigned lanes;
  unsigned value;
};
constexpr unsigned kAbsent = 0;  // It has ended, or is at a barrier, so no lane waits for it.
constexpr unsigned kBusy = ~0u;

struct Thread {
  enum Wait : unsigned { kForGroup, kForNothing, kForLanes };

  unsigned round;
  unsigned polls;
  Wait wait;
  Offer offer;
  unsigned source;

  // From the last exchange: who took part, who offered the same value, and the value of `source`.
  unsigned present;
  unsigned matching;
  unsigned picked;
};

// A meeting uses one of each pair, which a slow thread may still read while others go on.
constexpr unsigned kMaxGroupThreads = 1024;
__shared__ Offer meeting_offers[2][kMaxGroupThreads];
__shared__ unsigned meeting_living[2];
__shared__ unsigned meeting_busy[2];

// Returns whether every lane that the thread waits for has come.
__device__ inline bool TakeOffers(Thread& thread, Offer own, const Offer* group) {
  const dim3 size = GroupSize();
  const unsigned first = IndexInGroup() - Lane();
  const unsigned left = size.x * size.y * size.z - first;
  const Offer* wave = group + first;
  unsigned elsewhere = thread.present = thread.matching = 0;
#pragma nounroll
  for (unsigned lane = 0; lane < warpSize && lane < left; ++lane) {
    const Offer other = wave[lane];
    const bool is_present = other.lanes == own.lanes;
    thread.present |= unsigned(is_present) << lane;
    thread.matching |= unsigned(is_present & (other.value == own.value)) << lane;
    elsewhere |= unsigned(!is_present & ((other.lanes | other.value) != kAbsent)) << lane;
  }
  thread.picked = thread.present >> thread.source & 1 ? wave[thread.source].value : own.value;
  return (elsewhere & own.lanes) == 0;
}

// With no `lanes`, it waits for none, and matches those that are at the same call.
__device__ inline const Thread& Exchange(unsigned lanes, unsigned value, unsigned source = 0) {
  Thread& thread = *kiln_this_thread();
  thread.wait = Thread::kForLanes;
  thread.offer = {lanes, value};
  thread.source = source % warpSize;
  kiln_suspend();
  return *kiln_this_thread();
}

__device__ inline unsigned WithOwn(unsigned lanes) { return lanes | 1u << Lane(); }

// A lane that asks for one which took no part gets its own value.
template <typename T>
__device__ T Shuffle(unsigned lanes, T value, unsigned source) {
  unsigned words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = Exchange(WithOwn(lanes), word, source).picked;
  memcpy(&value, words, sizeof value);
  return value;
}

// Called wherever a thread may be waiting for another's write. Most such threads are not.
__device__ inline void Poll() {
  constexpr unsigned kPollsBetweenMeetings = 64;
  Thread& thread = *kiln_this_thread();
  if (++thread.polls % kPollsBetweenMeetings != 0) return;
  thread.wait = Thread::kForNothing;
  kiln_suspend();
}
__device__ inline void PollSeldom(unsigned& /*turns*/) { Poll(); }

}  // namespace kiln

extern "C" __device__ unsigned kiln_meet(kiln::Thread* thread, unsigned place) {
  using namespace kiln;
  const unsigned round = ++thread->round;
  const Thread::Wait wait = place == kEnded ? Thread::kForGroup : thread->wait;
  Offer offer = {0, wait == Thread::kForGroup ? kAbsent : kBusy};
  if (wait == Thread::kForLanes) offer = thread->offer.lanes != 0 ? thread->offer : Offer{0, place};
  meeting_offers[round % 2][IndexInGroup()] = offer;
  const Vote living(meeting_living, round, place != kEnded);
  const Vote busy(meeting_busy, round, wait != Thread::kForGroup);
  Barrier();
  if (!living.any()) return kLeave;
  if (wait == Thread::kForGroup) return busy.any() ? kStay : place;
  if (wait == Thread::kForNothing) return place;
  return TakeOffers(*thread, offer, meeting_offers[round % 2]) ? place : kStay;
}

__device__ inline void __threadfence_block() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__device__ inline void __threadfence() {
  __threadfence_block();
  kiln::Poll();
}

__device__ inline void __syncthreads() {
  kiln_this_thread()->wait = kiln::Thread::kForGroup;
  kiln_suspend();
}

__device__ inline void __syncwarp(unsigned lanes = ~0u) { kiln::Exchange(kiln::WithOwn(lanes), 0); }

__device__ inline unsigned __ballot_sync(unsigned lanes, int vote) {
  const kiln::Thread& thread = kiln::Exchange(kiln::WithOwn(lanes), vote != 0);
  return (vote ? thread.matching : thread.present & ~thread.matching) & lanes;
}

__device__ inline unsigned __activemask() { return kiln::Exchange(0, 0).matching; }

template <typename T>
__device__ unsigned __match_any_sync(unsigned lanes, T value) {
  unsigned words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  unsigned matching = lanes;
  for (const unsigned word : words) matching &= kiln::Exchange(kiln::WithOwn(lanes), word).matching;
  return matching;
}

template <typename T>
__device__ unsigned __match_all_sync(unsigned lanes, T value, int* all_equal) {
  const unsigned matching = __match_any_sync(lanes, value);
  *all_equal = matching == (kiln_this_thread()->present & lanes);
  return *all_equal ? lanes : 0;
}

#endif
