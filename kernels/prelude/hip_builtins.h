// CUDA's keywords, mathematics and atomics on AMD. HIP's own header is left out: its vectors have
// other alignments, and it changes from release to release.

#ifndef KILN_HIP_BUILTINS_H
#define KILN_HIP_BUILTINS_H

#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __grid_constant__

// clang-format off
#include "shim_builtins.h"
#include "shim_atomics.h"
// clang-format on

// Some functions are instructions, and the rest are in ROCm's device library.
#define KILN_BUILTIN_1(T, f, name) \
  __device__ inline T name##f(T x) { return __builtin_##name##f(x); }
#define KILN_BUILTIN_2(T, f, name) \
  __device__ inline T name##f(T x, T y) { return __builtin_##name##f(x, y); }
#define KILN_LIBRARY_1(T, f, bits, name)              \
  extern "C" __device__ T __ocml_##name##_f##bits(T); \
  __device__ inline T name##f(T x) { return __ocml_##name##_f##bits(x); }
#define KILN_LIBRARY_2(T, f, bits, name)                 \
  extern "C" __device__ T __ocml_##name##_f##bits(T, T); \
  __device__ inline T name##f(T x, T y) { return __ocml_##name##_f##bits(x, y); }

// clang-format off
#define KILN_MATH(T, f, bits)                                                                      \
  KILN_BUILTIN_1(T, f, ceil) KILN_BUILTIN_1(T, f, fabs) KILN_BUILTIN_1(T, f, floor)                \
  KILN_BUILTIN_1(T, f, rint) KILN_BUILTIN_1(T, f, round) KILN_BUILTIN_1(T, f, sqrt)                \
  KILN_BUILTIN_1(T, f, trunc) KILN_BUILTIN_2(T, f, copysign) KILN_BUILTIN_2(T, f, fmax)            \
  KILN_BUILTIN_2(T, f, fmin)                                                                       \
  KILN_LIBRARY_1(T, f, bits, acos) KILN_LIBRARY_1(T, f, bits, acosh)                               \
  KILN_LIBRARY_1(T, f, bits, asin) KILN_LIBRARY_1(T, f, bits, asinh)                               \
  KILN_LIBRARY_1(T, f, bits, atan) KILN_LIBRARY_1(T, f, bits, atanh)                               \
  KILN_LIBRARY_1(T, f, bits, cos) KILN_LIBRARY_1(T, f, bits, cosh)                                 \
  KILN_LIBRARY_1(T, f, bits, exp) KILN_LIBRARY_1(T, f, bits, exp2)                                 \
  KILN_LIBRARY_1(T, f, bits, log) KILN_LIBRARY_1(T, f, bits, log10)                                \
  KILN_LIBRARY_1(T, f, bits, log2) KILN_LIBRARY_1(T, f, bits, rsqrt)                               \
  KILN_LIBRARY_1(T, f, bits, sin) KILN_LIBRARY_1(T, f, bits, sinh)                                 \
  KILN_LIBRARY_1(T, f, bits, tan) KILN_LIBRARY_1(T, f, bits, tanh)                                 \
  KILN_LIBRARY_2(T, f, bits, atan2) KILN_LIBRARY_2(T, f, bits, fmod)                               \
  KILN_LIBRARY_2(T, f, bits, pow) KILN_LIBRARY_2(T, f, bits, remainder)                            \
  __device__ inline T fma##f(T x, T y, T z) { return __builtin_fma##f(x, y, z); }                  \
  __device__ inline T frexp##f(T x, int* exponent) { return __builtin_frexp##f(x, exponent); }     \
  __device__ inline T ldexp##f(T x, int exponent) { return __builtin_ldexp##f(x, exponent); }      \
  __device__ inline void sincos##f(T x, T* s, T* c) { *s = sin##f(x), *c = cos##f(x); }            \
  __device__ inline T modf##f(T x, T* whole) {                                                     \
    *whole = trunc##f(x);                                                                          \
    return copysign##f(isinf(x) ? 0 : x - *whole, x);                                              \
  }
// clang-format on
KILN_MATH(float, f, 32)
KILN_MATH(double, , 64)

__device__ inline long long clock64() { return __builtin_readcyclecounter(); }
__device__ inline unsigned clock() { return clock64(); }

#define KILN_FETCH(T, name, operation)                                                           \
  __device__ inline T name(T* address, T value) {                                                \
    return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
#define KILN_INTEGER_ATOMICS(T)       \
  KILN_FETCH(T, atomicAdd, fetch_add) \
  KILN_FETCH(T, atomicMin, fetch_min) \
  KILN_FETCH(T, atomicMax, fetch_max) \
  KILN_FETCH(T, atomicAnd, fetch_and) \
  KILN_FETCH(T, atomicOr, fetch_or)   \
  KILN_FETCH(T, atomicXor, fetch_xor) \
  KILN_FETCH(T, atomicExch, exchange)
KILN_INTEGER_ATOMICS(int)
KILN_INTEGER_ATOMICS(unsigned)
KILN_INTEGER_ATOMICS(unsigned long long)
KILN_FETCH(long long, atomicMin, fetch_min)
KILN_FETCH(long long, atomicMax, fetch_max)
KILN_FETCH(float, atomicAdd, fetch_add)
KILN_FETCH(double, atomicAdd, fetch_add)

__device__ inline void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__device__ inline void __threadfence_block() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}

#endif
