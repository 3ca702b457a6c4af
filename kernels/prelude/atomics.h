// What lets threads wait for one another through memory: the other side of atomics.slang.

#ifndef KILN_ATOMICS_H
#define KILN_ATOMICS_H

namespace kiln::atomics {

enum MemoryOrder { kRelaxed, kAcquire, kRelease };  // Slang's numbers. Higher ones do both.

// Gives a relaxed operation in the same expression its order.
class Ordered {
 public:
  __device__ __forceinline__ explicit Ordered(int order) : order_(order) {
    if (order_ != kRelaxed && order_ != kAcquire) __threadfence();
  }
  __device__ __forceinline__ ~Ordered() {
    if (order_ != kRelaxed && order_ != kRelease) __threadfence();
  }

 private:
  const int order_;
};

#ifdef KILN_NVRTC

// A volatile access is a relaxed atomic one in PTX. The barrier keeps a plain store, as Slang makes
// of an assignment to an Atomic, on its side of a wait.
template <typename T>
__device__ __forceinline__ T Load(const T* address) {
  asm volatile("" ::: "memory");
  return *static_cast<const volatile T*>(address);
}
template <typename T>
__device__ __forceinline__ void Store(T* address, T value) {
  *static_cast<volatile T*>(address) = value;
}

__device__ __forceinline__ __half Load(const __half* address) {
  return __ushort_as_half(Load(&address->bits));
}
__device__ __forceinline__ void Store(__half* address, __half value) {
  Store(&address->bits, value.bits);
}

#else

template <typename T>
__device__ __forceinline__ T Load(const T* address) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  T value;
  __atomic_load(const_cast<T*>(address), &value, __ATOMIC_RELAXED);
  return value;
}
template <typename T>
__device__ __forceinline__ void Store(T* address, Operand<T> value) {
  __atomic_store(address, &value, __ATOMIC_RELAXED);
}

#endif

// In a kernel with coherent variables, this comes at each turn of a loop, at each barrier and
// atomic, and at the end. The thread's writes then reach other groups, and it reads theirs afresh.
__device__ __forceinline__ void Cohere() {
#if defined(KILN_NVRTC)
  __threadfence_block();  // Only for the compilers' sake: such a kernel's loads bypass the L1
                          // cache.
#elif defined(__HIP__)
  __threadfence();
#else
  __threadfence_block();
  Poll();
#endif
}

}  // namespace kiln::atomics

#define KILN_ORDERED(order) kiln::atomics::Ordered(order)

// The prelude writes these in PTX, and for device memory alone. The macros follow it, and so
// replace only the calls.
#define KILN_REDUCE_BY(function, address, value, order) \
  (KILN_ORDERED(order), function(address, value))
#define __slang_atomic_reduce_add(...) KILN_REDUCE_BY(atomicAdd, __VA_ARGS__)
#define __slang_atomic_reduce_min(...) KILN_REDUCE_BY(atomicMin, __VA_ARGS__)
#define __slang_atomic_reduce_max(...) KILN_REDUCE_BY(atomicMax, __VA_ARGS__)
#define __slang_atomic_reduce_and(...) KILN_REDUCE_BY(atomicAnd, __VA_ARGS__)
#define __slang_atomic_reduce_or(...) KILN_REDUCE_BY(atomicOr, __VA_ARGS__)
#define __slang_atomic_reduce_xor(...) KILN_REDUCE_BY(atomicXor, __VA_ARGS__)
#define __slang_atomic_reduce_inc(address, order) KILN_REDUCE_BY(atomicAdd, address, 1, order)
#define __slang_atomic_reduce_dec(address, order) KILN_REDUCE_BY(atomicAdd, address, -1, order)

#ifndef KILN_NVRTC
// The prelude has these for some NVIDIA architectures only.
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, float, 2)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, float, 4)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, __half, 3)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, __half, 4)
#endif

#endif
