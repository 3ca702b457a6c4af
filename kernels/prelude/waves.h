// The wave operations that Slang's prelude gets wrong. The macros follow the prelude, and so
// replace only the calls.

#ifndef KILN_WAVES_H
#define KILN_WAVES_H

#include "parts.h"

namespace kiln::waves {

// Lanes and Region follow which lanes are active: see amendments.h in server/compile.

class Lanes {
 public:
#ifdef KILN_LOCKSTEP
  // The hardware knows which lanes have left. But it alone would not do, since a compiler may merge
  // the like calls on two sides of a branch.
  __device__ __forceinline__ unsigned mask() const { return __ballot_sync(mask_, true); }
#else
  __device__ __forceinline__ unsigned mask() const { return mask_; }
#endif

 private:
  friend class Region;

  unsigned mask_ = __ballot_sync(~0u, true);
};

// A branch, a switch, a loop or one turn of it. Every lane that enters takes part in one ballot as
// it leaves, by whatever way, and those that came to the end go on together.
class Region {
 public:
  __device__ __forceinline__ explicit Region(Lanes& lanes)
      : active_(lanes.mask_), entered_(lanes.mask_) {}
#ifdef KILN_LOCKSTEP
  // Ballots on different ways out cannot meet, and lanes finish a loop's turn by several.
  __device__ __forceinline__ ~Region() {
    active_ = is_choice_ ? __ballot_sync(entered_, is_finished_) : entered_;
  }
#else
  __device__ __forceinline__ ~Region() { active_ = __ballot_sync(entered_, is_finished_); }
#endif

  __device__ __forceinline__ bool Branch(bool condition) {
    is_choice_ = true;
    const unsigned taken = __ballot_sync(entered_, condition);
    active_ = condition ? taken : entered_ & ~taken;
    return condition;
  }
  // Lanes that enter the same block are together, whatever their selectors.
  template <typename T, typename CaseOf>
  __device__ __forceinline__ T Switch(T selector, CaseOf case_of) {
    is_choice_ = true;
    active_ = __match_any_sync(entered_, case_of(selector));
    return selector;
  }
  __device__ __forceinline__ void Finish() { is_finished_ = true; }

 private:
  unsigned& active_;
  const unsigned entered_;
  bool is_choice_ = false;  // A branch or a switch.
  bool is_finished_ = false;
};

// Takes the place of Slang's own ballots.
template <typename T>
__device__ __forceinline__ unsigned Ignore(unsigned, T) {
  return 0;
}

// The prelude builds WaveMatch on __match_all_sync, which gives no lanes unless all are equal.
template <typename T>
__device__ __forceinline__ uint4 Match(WarpMask lanes, T value) {
  unsigned matching = lanes;
  for (int i = 0; i < Parts<T>::kCount; ++i) matching &= __match_any_sync(lanes, PartOf(value, i));
  return make_uint4(matching, 0, 0, 0);
}

// It compares the padding of a half3 too.
template <typename T>
__device__ __forceinline__ bool AllEqual(WarpMask lanes, T value) {
  bool are_equal = true;
  for (int i = 0; i < Parts<T>::kCount; ++i) are_equal &= _waveAllEqual(lanes, PartOf(value, i));
  return are_equal;
}

// It takes a lane's own value out of a sum or a product again, which a large value or a zero does
// not allow; and its helpers for vectors end without a result, which Clang takes as unreachable.
template <template <typename> typename Operation, typename T>
__device__ __forceinline__ T Prefix(WarpMask lanes, T value) {
  using Scalar = ScalarOf<T>;
  return MapParts<T>([=](Scalar x) { return _wavePrefixScalar<Operation<Scalar>>(lanes, x); },
                     value);
}

}  // namespace kiln::waves

#define _waveMatchScalar kiln::waves::Match
#define _waveMatchMultiple kiln::waves::Match
#define _waveAllEqualMultiple kiln::waves::AllEqual
#define _wavePrefixSum kiln::waves::Prefix<WaveOpAdd>
#define _wavePrefixSumMultiple kiln::waves::Prefix<WaveOpAdd>
#define _wavePrefixProductMultiple kiln::waves::Prefix<WaveOpMul>
#define _wavePrefixAndMultiple kiln::waves::Prefix<WaveOpAnd>
#define _wavePrefixOrMultiple kiln::waves::Prefix<WaveOpOr>
#define _wavePrefixXorMultiple kiln::waves::Prefix<WaveOpXor>
#define _wavePrefixInclusiveMinMultiple kiln::waves::Prefix<WaveOpMin>
#define _wavePrefixInclusiveMaxMultiple kiln::waves::Prefix<WaveOpMax>
#define _wavePrefixExclusiveMinMultiple kiln::waves::Prefix<WaveOpExclusiveMin>
#define _wavePrefixExclusiveMaxMultiple kiln::waves::Prefix<WaveOpExclusiveMax>

// Slang misspells this in WaveMultiPrefixCountBits.
#define _popc __popc

// With the prelude's comparisons, a NaN would give each lane another extreme. These skip it.
#define KILN_WAVE_EXTREME(Operation, T, function)    \
  template <>                                        \
  __device__ inline T Operation<T>::doOp(T a, T b) { \
    return function(a, b);                           \
  }
KILN_WAVE_EXTREME(WaveOpMin, __half, F16_min)
KILN_WAVE_EXTREME(WaveOpMax, __half, F16_max)
KILN_WAVE_EXTREME(WaveOpMin, float, F32_min)
KILN_WAVE_EXTREME(WaveOpMax, float, F32_max)
KILN_WAVE_EXTREME(WaveOpMin, double, F64_min)
KILN_WAVE_EXTREME(WaveOpMax, double, F64_max)

#endif
