// Slang's prelude writes these in PTX. The macros follow it, and so replace only the calls.

#ifndef KILN_SHIM_REDUCTIONS_H
#define KILN_SHIM_REDUCTIONS_H

#define __slang_atomic_reduce_add(address, value, order) atomicAdd(address, value)
#define __slang_atomic_reduce_min(address, value, order) atomicMin(address, value)
#define __slang_atomic_reduce_max(address, value, order) atomicMax(address, value)
#define __slang_atomic_reduce_and(address, value, order) atomicAnd(address, value)
#define __slang_atomic_reduce_or(address, value, order) atomicOr(address, value)
#define __slang_atomic_reduce_xor(address, value, order) atomicXor(address, value)
#define __slang_atomic_reduce_inc(address, order) atomicAdd(address, 1)
#define __slang_atomic_reduce_dec(address, order) atomicSub(address, 1)

// The prelude has these for some NVIDIA architectures only.
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, float, 2)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, float, 4)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, __half, 3)
SLANG_CUDA_VECTOR_ATOMIC_BINARY_IMPL(atomicAdd, __half, 4)

#endif
