// CUDA's keywords, vector types and functions, as far as Slang's prelude and output use them.

#ifndef KILN_CPU_BUILTINS_H
#define KILN_CPU_BUILTINS_H

// Under NVRTC the prelude includes no header.
#define __CUDACC_RTC__ 1

#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) alignas(bytes)
// A thread of the host runs one group at a time.
#define __shared__ thread_local

using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;

// Vectors have CUDA's alignment, so that one reflection serves every target.
#define KILN_VECTORS(name, T)                        \
  struct name##1 { T x; };                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct name##3 { T x, y, z; };                     \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };
KILN_VECTORS(char, char)
KILN_VECTORS(uchar, unsigned char)
KILN_VECTORS(short, short)
KILN_VECTORS(ushort, unsigned short)
KILN_VECTORS(int, int)
KILN_VECTORS(uint, unsigned)
KILN_VECTORS(longlong, long long)
KILN_VECTORS(ulonglong, unsigned long long)
KILN_VECTORS(float, float)
KILN_VECTORS(double, double)

struct dim3 {
  operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};

// The C library's mathematics, for float with the suffix f and for double with none.
#define KILN_MATH(T, f)                                                                      \
  extern "C" {                                                                               \
  T acos##f(T), acosh##f(T), asin##f(T), asinh##f(T), atan##f(T), atanh##f(T), ceil##f(T),   \
      cos##f(T), cosh##f(T), exp##f(T), exp2##f(T), fabs##f(T), floor##f(T), log##f(T),      \
      log10##f(T), log2##f(T), rint##f(T), round##f(T), sin##f(T), sinh##f(T), sqrt##f(T),   \
      tan##f(T), tanh##f(T), trunc##f(T), atan2##f(T, T), copysign##f(T, T), fmod##f(T, T),  \
      pow##f(T, T), remainder##f(T, T), fma##f(T, T, T), frexp##f(T, int*), modf##f(T, T*);  \
  void sincos##f(T, T*, T*);                                                                 \
  }                                                                                          \
  inline T rsqrt##f(T x) { return 1 / sqrt##f(x); }                                          \
  /* GCC would call the library for these two. They too prefer a number to a NaN. */         \
  inline T fmin##f(T x, T y) { return __builtin_expect(y != y, false) ? x : x < y ? x : y; } \
  inline T fmax##f(T x, T y) { return __builtin_expect(y != y, false) ? x : x > y ? x : y; }
KILN_MATH(float, f)
KILN_MATH(double, )

#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan

extern "C" void* memcpy(void*, const void*, size_t);
extern "C" int printf(const char*, ...);

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

inline long long clock64() { return __builtin_ia32_rdtsc(); }
inline unsigned clock() { return clock64(); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(unsigned long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

template <typename T>
T __ldg(const T* address) {
  return *address;
}

// The prelude's surface functions need these names to parse. No kernel can take a surface.
using cudaSurfaceObject_t = unsigned long long;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero };

#endif
