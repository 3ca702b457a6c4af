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

#define KILN_ATOMIC(name, result)                                          \
  template <typename T>                                                    \
  __device__ __forceinline__ T name(T* address, kiln::Operand<T> value) {  \
    return kiln::UpdateAtomically(address, [=](T old) { return result; }); \
  }
KILN_ATOMIC(atomicAdd, old + value)
KILN_ATOMIC(atomicMin, value < old ? value : old)
KILN_ATOMIC(atomicMax, value > old ? value : old)
KILN_ATOMIC(atomicAnd, old& value)
KILN_ATOMIC(atomicOr, old | value)
KILN_ATOMIC(atomicXor, old ^ value)
KILN_ATOMIC(atomicExch, value)

template <typename T>
__device__ T atomicCAS(T* address, kiln::Operand<T> expected, kiln::Operand<T> value) {
  __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

#endif
