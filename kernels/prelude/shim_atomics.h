// CUDA's atomics, for every type. As there, they are relaxed and return the old value. A target
// overloads those that it can do without a loop.

#ifndef KILN_SHIM_ATOMICS_H
#define KILN_SHIM_ATOMICS_H

namespace kiln {

template <typename T>
struct Identity {
  using Type = T;
};

// Lets the address alone decide the type, so that an operand is converted.
template <typename T>
using Operand = typename Identity<T>::Type;

// Where a thread may be waiting for another, it calls the target's Poll. An update with a constant
// that changes nothing is HLSL's way to load.
template <typename T>
__device__ __forceinline__ void PollIfIdle(T operand, Operand<T> idle = 0) {
  if (__builtin_constant_p(operand) && operand == idle) Poll();
}

template <typename T, typename Function>
__device__ T UpdateAtomically(T* address, Function update) {
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T next;
  do {
    next = update(old);
  } while (
      !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

}  // namespace kiln

#define KILN_ATOMIC(name, result, idle)                                    \
  template <typename T>                                                    \
  __device__ __forceinline__ T name(T* address, kiln::Operand<T> value) {  \
    kiln::PollIfIdle(value, idle);                                         \
    return kiln::UpdateAtomically(address, [=](T old) { return result; }); \
  }
KILN_ATOMIC(atomicAdd, old + value, 0)
KILN_ATOMIC(atomicMin, value < old ? value : old, -1)
KILN_ATOMIC(atomicMax, value > old ? value : old, 0)
KILN_ATOMIC(atomicAnd, old& value, -1)
KILN_ATOMIC(atomicOr, old | value, 0)
KILN_ATOMIC(atomicXor, old ^ value, 0)

template <typename T>
__device__ T atomicExch(T* address, kiln::Operand<T> value) {
  kiln::Poll();
  return kiln::UpdateAtomically(address, [=](T) { return value; });
}

template <typename T>
__device__ T atomicCAS(T* address, kiln::Operand<T> expected, kiln::Operand<T> value) {
  kiln::Poll();
  __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

#endif
