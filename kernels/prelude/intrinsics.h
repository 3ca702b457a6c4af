// The functions of numbers that Slang's prelude gets wrong, or lacks. The macros follow the
// prelude, and so replace only the calls.

#ifndef KILN_INTRINSICS_H
#define KILN_INTRINSICS_H

#include "operators.h"

namespace kiln::intrinsics {

template <typename T>
__device__ __forceinline__ int Sign(T x) {
  return (x > 0) - (x < 0);
}

template <typename T>
__device__ __forceinline__ T Abs(T x) {
  return x < 0 ? operators::Negate(x) : x;
}

// That of a negative number is its highest 0.
template <typename T>
__device__ __forceinline__ uint FirstBitHigh(T x) {
  return 31 - __clz(x < 0 ? ~x : x);
}

// A mask of the lowest `count` bits, in a type that is at least as wide as T.
template <typename T>
__device__ __forceinline__ auto LowBits(uint count) {
  using Bits = decltype(T() + 0u);
  return count < 8 * sizeof(Bits) ? Bits((1ull << count) - 1) : ~Bits(0);
}

template <typename T>
__device__ __forceinline__ T ExtractBits(T value, uint offset, uint count) {
  const auto extract = [=](ScalarOf<T> x) {
    const auto mask = LowBits<ScalarOf<T>>(count), field = x >> offset & mask;
    const bool is_negative = kIsSigned<ScalarOf<T>> && count != 0 && field >> (count - 1) & 1;
    return is_negative ? field | ~mask : field;
  };
  return MapParts<T>(extract, value);
}

template <typename T>
__device__ __forceinline__ T InsertBits(T base, T field, uint offset, uint count) {
  const auto mask = LowBits<ScalarOf<T>>(count) << offset;
  using Bits = decltype(mask);
  return MapParts<T>([=](Bits x, Bits y) { return (x & ~mask) | (y << offset & mask); }, base,
                     field);
}

// 2 to the power of `exponent` may be out of range where the result is not.
#define KILN_SCALE(T, f)                                                     \
  __device__ inline T Scale(T x, T exponent) {                               \
    constexpr T kEnough = 4096;                                              \
    if (!(fabs##f(exponent) < kEnough)) {                                    \
      if (exponent != exponent) return exponent;                             \
      exponent = copysign##f(kEnough, exponent);                             \
    }                                                                        \
    int own = 0;                                                             \
    const T fraction = frexp##f(x, &own), whole = trunc##f(exponent);        \
    return ldexp##f(fraction * exp2##f(exponent - whole), own + int(whole)); \
  }
KILN_SCALE(float, f)
KILN_SCALE(double, )

template <typename T, typename Exponent>
__device__ __forceinline__ T Ldexp(T x, Exponent exponent) {
  using Real = decltype(+ScalarOf<T>());  // A half becomes a float.
  return MapParts<T>([](Real part, Real power) { return Scale(part, power); }, x, exponent);
}

}  // namespace kiln::intrinsics

// The prelude takes a uint's top bit for a sign.
#define U32_firstbithigh kiln::intrinsics::FirstBitHigh<uint>

// It rounds halves away from zero, though not for `half`. HLSL and NumPy round them to even.
#define F32_round rintf
#define F64_round rint

// It gives a NaN the sign 1. HLSL gives it 0.
#define F16_sign kiln::intrinsics::Sign<float>
#define F32_sign kiln::intrinsics::Sign<float>
#define F64_sign kiln::intrinsics::Sign<double>

// It may overflow.
#define I32_abs kiln::intrinsics::Abs<int>
#define I64_abs kiln::intrinsics::Abs<long long>

// It goes through a float.
#define F64_log10 log10

// Their results have the wrong types.
#define U64_abs(...) uint64_t(U64_abs(__VA_ARGS__))
#define U64_min(...) uint64_t(U64_min(__VA_ARGS__))
#define U64_max(...) uint64_t(U64_max(__VA_ARGS__))
#define U32_asint(...) int(__VA_ARGS__)

// So has f32tof16, which Slang writes as `__half_as_ushort(__float2half(x))`.
namespace kiln::intrinsics {
struct RoundedToHalf : __half {};
}  // namespace kiln::intrinsics
__device__ __forceinline__ uint __half_as_ushort(kiln::intrinsics::RoundedToHalf x) {
  return x.bits;
}
#define __float2half(...) (kiln::intrinsics::RoundedToHalf{__float2half(__VA_ARGS__)})

// It has none of the rest.
#define F64_asinh asinh
#define F64_acosh acosh
#define F64_atanh atanh

SLANG_SELECT_T(longlong)
SLANG_SELECT_T(ulonglong)

#define KILN_HALF_REMAINDER(Vector)                                                         \
  __device__ inline Vector operator%(Vector x, Vector y) {                                  \
    return kiln::MapParts<Vector>([](__half a, __half b) { return F16_fmod(a, b); }, x, y); \
  }
KILN_HALF_REMAINDER(__half2)
KILN_HALF_REMAINDER(__half3)
KILN_HALF_REMAINDER(__half4)

#define KILN_INTEGER_FUNCTIONS(prefix, T)                                        \
  __device__ inline int prefix##_sign(T x) { return kiln::intrinsics::Sign(x); } \
  __device__ inline T prefix##_fma(T x, T y, T z) { return 1ull * x * y + z; }
KILN_INTEGER_FUNCTIONS(I32, int32_t)
KILN_INTEGER_FUNCTIONS(U32, uint32_t)
KILN_INTEGER_FUNCTIONS(I64, int64_t)
KILN_INTEGER_FUNCTIONS(U64, uint64_t)

#define KILN_NARROW_FUNCTIONS(prefix, T)                                                          \
  KILN_INTEGER_FUNCTIONS(prefix, T)                                                               \
  __device__ inline T prefix##_abs(T x) { return kiln::intrinsics::Abs(x); }                      \
  __device__ inline T prefix##_min(T x, T y) { return x < y ? x : y; }                            \
  __device__ inline T prefix##_max(T x, T y) { return x > y ? x : y; }                            \
  __device__ inline uint prefix##_firstbitlow(T x) { return U32_firstbitlow(x); }                 \
  __device__ inline uint prefix##_firstbithigh(T x) { return kiln::intrinsics::FirstBitHigh(x); } \
  __device__ inline T prefix##_reversebits(T x) { return __brev(x) >> (32 - 8 * sizeof x); }
KILN_NARROW_FUNCTIONS(I8, char)
KILN_NARROW_FUNCTIONS(U8, uchar)
KILN_NARROW_FUNCTIONS(I16, short)
KILN_NARROW_FUNCTIONS(U16, ushort)

#endif
