// Half precision, as far as Slang's prelude uses it. This takes the place of CUDA's header, which
// does not come with NVRTC, and serves every target.

#ifndef KILN_CUDA_FP16_H
#define KILN_CUDA_FP16_H

namespace kiln::fp16 {

using Bits = unsigned short;

#ifdef KILN_NVRTC

#define KILN_PTX(Result, name, result_kind, instruction, parameters, ...) \
  __device__ __forceinline__ Result name parameters {                     \
    Result result;                                                        \
    asm(instruction : result_kind(result) : __VA_ARGS__);                 \
    return result;                                                        \
  }
KILN_PTX(Bits, Narrow, "=h", "cvt.rn.f16.f32 %0, %1;", (float x), "f"(x))
KILN_PTX(Bits, NarrowAtRunTime, "=h", "cvt.rn.f16.f64 %0, %1;", (double x), "d"(x))
KILN_PTX(float, Widen, "=f", "cvt.f32.f16 %0, %1;", (Bits x), "h"(x))
KILN_PTX(Bits, Add, "=h", "add.f16 %0, %1, %2;", (Bits x, Bits y), "h"(x), "h"(y))
KILN_PTX(Bits, Multiply, "=h", "mul.f16 %0, %1, %2;", (Bits x, Bits y), "h"(x), "h"(y))

// Slang writes a half literal as a double, and one in a `static const` must be a constant.
__device__ constexpr Bits Narrow(double x) {
  if (!__builtin_is_constant_evaluated()) return NarrowAtRunTime(x);
  const int sign = x < 0 || 1 / x < 0 ? 0x8000 : 0;  // NVRTC 12.0 has no other way to find -0.
  if (x != x) return 0x7e00;
  if (x >= 65520 || x <= -65520) return sign | 0x7c00;
  double steps = (x < 0 ? -x : x) * (1 << 24);  // Of the least half, and then of ever larger ones.
  int exponent = 0;
  for (; steps >= 2048; steps /= 2) ++exponent;
  const int whole = int(steps);
  const bool rounds_up = steps - whole > 0.5 || (steps - whole == 0.5 && whole % 2 == 1);
  return sign | (exponent * 1024 + whole + rounds_up);
}

#elif defined(__SPIRV__)

// OpenCL's half is optional, so this works on the bits. `Word` holds those of a float that has
// `kDigits` after the point, and `kBias` in its exponent.
template <int kDigits, int kBias, typename Word>
__device__ constexpr Bits Round(Word word) {
  constexpr Word kOne = Word(1) << kDigits;
  const Bits sign = word >> (8 * sizeof word - 16) & 0x8000;
  word = word << 1 >> 1;
  if (word > (2 * kBias + 1) * kOne) return 0x7e00;
  const int exponent = int(word >> kDigits) - kBias + 15;
  if (exponent > 30) return sign | 0x7c00;
  if (exponent < -10) return sign;
  const int dropped = kDigits - 10 + (exponent < 1 ? 1 - exponent : 0);
  const Word digits = kOne | word % kOne;
  const Word rounded =
      (digits + (Word(1) << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  return sign | ((exponent < 1 ? 0 : exponent - 1) * 1024 + rounded);
}

__device__ inline Bits Narrow(float x) { return Round<23, 127>(__float_as_uint(x)); }
__device__ constexpr Bits Narrow(double x) {
  return Round<52, 1023>(__builtin_bit_cast(unsigned long long, x));
}
__device__ inline float Widen(Bits x) {
  const unsigned size = x & 0x7fff;
  const unsigned bits = size < 0x400 ? __float_as_uint(size * 0x1p-24f)
                                     : (size << 13) + ((size < 0x7c00 ? 112 : 224) << 23);
  return __uint_as_float(unsigned(x & 0x8000) << 16 | bits);
}
// A float has enough digits that rounding these twice changes nothing.
__device__ inline Bits Add(Bits x, Bits y) { return Narrow(Widen(x) + Widen(y)); }
__device__ inline Bits Multiply(Bits x, Bits y) { return Narrow(Widen(x) * Widen(y)); }

#else

__device__ constexpr Bits BitsOf(_Float16 x) { return __builtin_bit_cast(Bits, x); }
__device__ __forceinline__ _Float16 Native(Bits x) { return __builtin_bit_cast(_Float16, x); }

__device__ __forceinline__ Bits Narrow(float x) { return BitsOf(_Float16(x)); }
__device__ constexpr Bits Narrow(double x) { return BitsOf(_Float16(x)); }
__device__ __forceinline__ float Widen(Bits x) { return Native(x); }
__device__ __forceinline__ Bits Add(Bits x, Bits y) { return BitsOf(Native(x) + Native(y)); }
__device__ __forceinline__ Bits Multiply(Bits x, Bits y) { return BitsOf(Native(x) * Native(y)); }

#endif

}  // namespace kiln::fp16

// Comparisons and casts go through float, which holds every half exactly.
struct __half {
  __half() = default;
  __device__ __half(float x) : bits(kiln::fp16::Narrow(x)) {}
  __device__ constexpr __half(double x) : bits(kiln::fp16::Narrow(x)) {}
  template <typename Integer, typename = decltype(Integer() << 1)>
  __device__ __half(Integer x) : __half(float(x)) {}

  __device__ operator float() const { return kiln::fp16::Widen(bits); }

  kiln::fp16::Bits bits;
};

struct alignas(4) __half2 {
  __half x, y;
};

#define KILN_HALF __device__ __forceinline__ __half

KILN_HALF __ushort_as_half(unsigned short bits) {
  __half x;
  x.bits = bits;
  return x;
}
KILN_HALF __short_as_half(short bits) { return __ushort_as_half(bits); }
KILN_HALF __float2half(float x) { return x; }
__device__ __forceinline__ float __half2float(__half x) { return x; }
__device__ __forceinline__ unsigned short __half_as_ushort(__half x) { return x.bits; }
__device__ __forceinline__ short __half_as_short(__half x) { return x.bits; }
__device__ __forceinline__ bool __hisnan(__half x) { return (x.bits & 0x7fff) > 0x7c00; }
__device__ __forceinline__ bool __hisinf(__half x) { return (x.bits & 0x7fff) == 0x7c00; }

KILN_HALF __habs(__half x) { return __ushort_as_half(x.bits & 0x7fff); }
KILN_HALF operator-(__half x) { return __ushort_as_half(x.bits ^ 0x8000); }
KILN_HALF operator+(__half x, __half y) {
  return __ushort_as_half(kiln::fp16::Add(x.bits, y.bits));
}
KILN_HALF operator-(__half x, __half y) { return x + -y; }
KILN_HALF operator*(__half x, __half y) {
  return __ushort_as_half(kiln::fp16::Multiply(x.bits, y.bits));
}
KILN_HALF operator/(__half x, __half y) { return float(x) / float(y); }
KILN_HALF __hmin(__half x, __half y) { return fminf(x, y); }
KILN_HALF __hmax(__half x, __half y) { return fmaxf(x, y); }
KILN_HALF __hfma(__half x, __half y, __half z) {
  return double(x) * double(y) + double(z);  // A float would round twice.
}

#define KILN_HALF_OPERATOR(symbol, name_for_pairs)                                 \
  KILN_HALF& operator symbol## = (__half & x, __half y) { return x = x symbol y; } \
  __device__ __forceinline__ __half2 name_for_pairs(__half2 a, __half2 b) {        \
    return {a.x symbol b.x, a.y symbol b.y};                                       \
  }
KILN_HALF_OPERATOR(+, __hadd2)
KILN_HALF_OPERATOR(-, __hsub2)
KILN_HALF_OPERATOR(*, __hmul2)
KILN_HALF_OPERATOR(/, __h2div)
__device__ __forceinline__ __half2 __hneg2(__half2 a) { return {-a.x, -a.y}; }
__device__ __forceinline__ __half2 __half2half2(__half x) { return {x, x}; }
__device__ __forceinline__ __half2 __halves2half2(__half x, __half y) { return {x, y}; }

#define KILN_HALF_FUNCTION(name) \
  KILN_HALF h##name(__half x) { return name##f(x); }
KILN_HALF_FUNCTION(ceil)
KILN_HALF_FUNCTION(cos)
KILN_HALF_FUNCTION(exp)
KILN_HALF_FUNCTION(exp2)
KILN_HALF_FUNCTION(floor)
KILN_HALF_FUNCTION(log)
KILN_HALF_FUNCTION(log10)
KILN_HALF_FUNCTION(log2)
KILN_HALF_FUNCTION(rint)
KILN_HALF_FUNCTION(rsqrt)
KILN_HALF_FUNCTION(sin)
KILN_HALF_FUNCTION(sqrt)
KILN_HALF_FUNCTION(trunc)

// The other targets have templates for these.
#ifdef KILN_NVRTC

KILN_HALF __ldg(const __half* address) { return __ushort_as_half(__ldg(&address->bits)); }
__device__ __forceinline__ __half2 __ldg(const __half2* address) {
  const ushort2 bits = __ldg(reinterpret_cast<const ushort2*>(address));
  return {__ushort_as_half(bits.x), __ushort_as_half(bits.y)};
}

KILN_HALF atomicAdd(__half* address, __half value) {
  asm volatile("atom.add.noftz.f16 %0, [%1], %0;" : "+h"(value.bits) : "l"(address) : "memory");
  return value;
}
__device__ __forceinline__ __half2 atomicAdd(__half2* address, __half2 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}

#endif

#endif
