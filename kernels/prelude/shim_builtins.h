// CUDA's vector types and simple functions, as far as Slang's prelude and output use them, for the
// compilers that lack them: hipRTC and the host's.

#ifndef KILN_SHIM_BUILTINS_H
#define KILN_SHIM_BUILTINS_H

// Under NVRTC the prelude includes no header.
#define __CUDACC_RTC__ 1

#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) alignas(bytes)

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
  __device__ operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};

#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#define memcpy __builtin_memcpy

__device__ inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__device__ inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__device__ inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__device__ inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

__device__ inline int __popc(unsigned x) { return __builtin_popcount(x); }
__device__ inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__device__ inline int __clz(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }
__device__ inline int __clzll(unsigned long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
__device__ inline int __ffs(int x) { return __builtin_ffs(x); }
__device__ inline int __ffsll(long long x) { return __builtin_ffsll(x); }

__device__ inline unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
__device__ inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

template <typename T>
__device__ T __ldg(const T* address) {
  return *address;
}

// The prelude's surface functions need these to parse. textures.h keeps kernels from them.
using cudaSurfaceObject_t = unsigned long long;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero };
template <typename T>
struct __nv_isurf_trait;
#define KILN_SURFACE(name, ...)                                                       \
  template <typename T>                                                               \
  __device__ T name##read(cudaSurfaceObject_t, __VA_ARGS__, cudaSurfaceBoundaryMode); \
  template <typename T>                                                               \
  __device__ void name##write(T, cudaSurfaceObject_t, __VA_ARGS__, cudaSurfaceBoundaryMode);
KILN_SURFACE(surf1D, int)
KILN_SURFACE(surf2D, int, int)
KILN_SURFACE(surf3D, int, int, int)
KILN_SURFACE(surf1DLayered, int, int)
KILN_SURFACE(surf2DLayered, int, int, int)
KILN_SURFACE(surfCubemap, int, int, int)
KILN_SURFACE(surfCubemapLayered, int, int, int)

#endif
