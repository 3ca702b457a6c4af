// CUDA's keywords, mathematics and atomics in SPIR-V, for which clang compiles the source as HIP.
// A function that is only declared here has the mangled name of one of OpenCL C's built-ins, which
// llvm-spirv turns into an instruction.

#ifndef KILN_SPIRV_BUILTINS_H
#define KILN_SPIRV_BUILTINS_H

#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __grid_constant__
#define __HIP_NO_IMAGE_SUPPORT 1

#include "shim_builtins.h"

// As llvm-spirv 19 translates clang's test, the least number is not finite.
#undef isfinite
template <typename T>
__device__ bool isfinite(T x) {
  return !isinf(x) && !isnan(x);
}

#define KILN_PURE __device__ __attribute__((const))
#define KILN_MATH_1(T, f, name) \
  KILN_PURE T name(T);          \
  KILN_ALIAS_##f(T name##f(T x) { return name(x); })
#define KILN_MATH_2(T, f, name) \
  KILN_PURE T name(T, T);       \
  KILN_ALIAS_##f(T name##f(T x, T y) { return name(x, y); })
// OpenCL overloads the names that C gives to functions of doubles.
#define KILN_ALIAS_f(...) __device__ inline __VA_ARGS__
#define KILN_ALIAS_(...)

// clang-format off
#define KILN_MATH(T, f)                                                                            \
  KILN_MATH_1(T, f, acos) KILN_MATH_1(T, f, acosh) KILN_MATH_1(T, f, asin)                         \
  KILN_MATH_1(T, f, asinh) KILN_MATH_1(T, f, atan) KILN_MATH_1(T, f, atanh)                        \
  KILN_MATH_1(T, f, ceil) KILN_MATH_1(T, f, cos) KILN_MATH_1(T, f, cosh) KILN_MATH_1(T, f, exp)    \
  KILN_MATH_1(T, f, exp2) KILN_MATH_1(T, f, fabs) KILN_MATH_1(T, f, floor) KILN_MATH_1(T, f, log)  \
  KILN_MATH_1(T, f, log10) KILN_MATH_1(T, f, log2) KILN_MATH_1(T, f, rint)                         \
  KILN_MATH_1(T, f, round) KILN_MATH_1(T, f, rsqrt) KILN_MATH_1(T, f, sin) KILN_MATH_1(T, f, sinh) \
  KILN_MATH_1(T, f, sqrt) KILN_MATH_1(T, f, tan) KILN_MATH_1(T, f, tanh) KILN_MATH_1(T, f, trunc)  \
  KILN_MATH_2(T, f, atan2) KILN_MATH_2(T, f, copysign) KILN_MATH_2(T, f, fmax)                     \
  KILN_MATH_2(T, f, fmin) KILN_MATH_2(T, f, fmod) KILN_MATH_2(T, f, pow)                           \
  KILN_MATH_2(T, f, remainder)                                                                     \
  KILN_PURE T fma(T, T, T);                                                                        \
  KILN_PURE T ldexp(T, int);                                                                       \
  __device__ T frexp(T, int*);                                                                     \
  KILN_ALIAS_##f(T fma##f(T x, T y, T z) { return fma(x, y, z); })                                 \
  KILN_ALIAS_##f(T ldexp##f(T x, int exponent) { return ldexp(x, exponent); })                     \
  KILN_ALIAS_##f(T frexp##f(T x, int* exponent) { return frexp(x, exponent); })                    \
  __device__ inline void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }                  \
  __device__ inline T modf##f(T x, T* whole) {                                                     \
    *whole = trunc(x);                                                                             \
    return copysign(isinf(x) ? 0 : x - *whole, x);                                                 \
  }
// clang-format on
KILN_MATH(float, f)
KILN_MATH(double, )

[[gnu::error("OpenCL has no clock")]] __device__ long long clock64();
__device__ inline unsigned clock() { return clock64(); }

// SPIR-V has no trap, but no device has memory here.
#define __builtin_trap() (*reinterpret_cast<volatile int*>(sizeof(int)) = 0)

namespace kiln::spirv {

// OpenCL's atomics have 32 or 64 bits. These three take narrower types too.

template <typename T>
__device__ unsigned* WordOf(T* address, unsigned& shift) {
  const size_t offset = reinterpret_cast<size_t>(address) % sizeof(unsigned);
  shift = 8 * offset;
  return reinterpret_cast<unsigned*>(reinterpret_cast<char*>(address) - offset);
}

template <typename T>
__device__ void Load(T* address, T* value) {
  if constexpr (sizeof(T) >= sizeof(unsigned)) {
    __atomic_load(address, value, __ATOMIC_RELAXED);
  } else {
    unsigned shift;
    const unsigned* word = WordOf(address, shift);
    const unsigned bits = __atomic_load_n(word, __ATOMIC_RELAXED) >> shift;
    memcpy(value, &bits, sizeof(T));
  }
}

template <typename T>
__device__ bool CompareExchange(T* address, T* expected, T* value) {
  if constexpr (sizeof(T) >= sizeof(unsigned)) {
    return __atomic_compare_exchange(address, expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
  } else {
    unsigned shift, from = 0, to = 0;
    unsigned* word = WordOf(address, shift);
    memcpy(&from, expected, sizeof(T));
    memcpy(&to, value, sizeof(T));
    constexpr unsigned kMask = (1u << 8 * sizeof(T)) - 1;
    unsigned old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while ((old >> shift & kMask) == from) {
      if (__atomic_compare_exchange_n(word, &old, old ^ (from ^ to) << shift, false,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        return true;
      }
    }
    old >>= shift;
    memcpy(expected, &old, sizeof(T));
    return false;
  }
}

template <typename T>
__device__ void Store(T* address, T* value) {
  if constexpr (sizeof(T) >= sizeof(unsigned)) {
    __atomic_store(address, value, __ATOMIC_RELAXED);
  } else {
    for (T old = *value; !CompareExchange(address, &old, value);) continue;
  }
}

}  // namespace kiln::spirv

#define __atomic_load(address, value, order) kiln::spirv::Load(address, value)
#define __atomic_store(address, value, order) kiln::spirv::Store(address, value)
#define __atomic_compare_exchange(address, expected, value, ...) \
  kiln::spirv::CompareExchange(address, expected, value)
// SPIR-V has no fence for the compiler alone.
#define __atomic_signal_fence __atomic_thread_fence

#include "shim_atomics.h"

#define KILN_FETCH(T, name, operation)                             \
  __device__ inline T name(T* address, T value) {                  \
    return __atomic_##operation(address, value, __ATOMIC_RELAXED); \
  }
#define KILN_INTEGER_ATOMICS(T)       \
  KILN_FETCH(T, atomicAdd, fetch_add) \
  KILN_FETCH(T, atomicMin, fetch_min) \
  KILN_FETCH(T, atomicMax, fetch_max) \
  KILN_FETCH(T, atomicAnd, fetch_and) \
  KILN_FETCH(T, atomicOr, fetch_or)   \
  KILN_FETCH(T, atomicXor, fetch_xor) \
  KILN_FETCH(T, atomicExch, exchange_n)
KILN_INTEGER_ATOMICS(int)
KILN_INTEGER_ATOMICS(unsigned)
KILN_INTEGER_ATOMICS(unsigned long long)

#endif
