// The first header of a checked kernel. An access out of bounds touches nothing: it is reported,
// and its thread ends. So does a division of integers by zero.

#ifndef KILN_CHECKED_H
#define KILN_CHECKED_H

#include "platform.h"

namespace kiln {

__device__ __forceinline__ void Require(bool holds, Overrun kind) {
  if (__builtin_expect(holds, true)) return;
  *launch->overrun = (unsigned long long)launch->number << 32 | unsigned(kind);
  EndThread();
  __builtin_unreachable();
}

// An access must be aligned as its scalars are. Slang moves 8 bytes at once only where they should
// be aligned to 8, as for an atomic, which would otherwise fault a GPU.
__device__ __forceinline__ void RequireByteAddress(size_t offset, size_t size, size_t limit) {
  const size_t alignment = size == 2 || size == 8 ? size : size % 4 == 0 ? 4 : 1;
  Require(size <= limit && offset <= limit - size && offset % alignment == 0,
          Overrun::kByteAddress);
}

}  // namespace kiln

// The prelude has hooks for buffers and arrays.
#define SLANG_BOUND_CHECK(index, count) kiln::Require((index) < (count), kiln::Overrun::kBuffer);
#define SLANG_BOUND_CHECK_FIXED_ARRAY(index, count) \
  kiln::Require((index) < (count), kiln::Overrun::kArray);
#define SLANG_BOUND_CHECK_BYTE_ADDRESS(offset, size, limit) \
  kiln::RequireByteAddress(offset, size, limit);

#include "unchecked.h"

// It has none for vectors and matrices.
namespace kiln {

template <typename Vector>
__device__ __forceinline__ auto* ElementAddress(const Vector* vector, size_t index) {
  Require(index < sizeof(Vector) / sizeof(vector->x), Overrun::kVector);
  return _slang_vector_get_element_ptr(vector, int(index));
}

template <typename Vector>
__device__ __forceinline__ auto Element(Vector vector, size_t index) {
  return *ElementAddress(&vector, index);
}

// Stands in for a matrix's plain array of rows.
template <typename Row, int kCount>
struct Rows {
  __device__ Row* operator+(size_t index) const {
    Require(index < kCount, Overrun::kMatrix);
    return const_cast<Row*>(rows) + index;
  }
  __device__ Row& operator[](size_t index) const { return *(*this + index); }

  Row rows[kCount];
};

}  // namespace kiln

#define _slang_vector_get_element kiln::Element
#define _slang_vector_get_element_ptr kiln::ElementAddress

#define KILN_CHECK_MATRICES_OF(T)                                                          \
  template <int kRows, int kColumns>                                                       \
  struct Matrix<T, kRows, kColumns> {                                                      \
    __device__ Vector<T, kColumns>& operator[](size_t index) const { return rows[index]; } \
    kiln::Rows<Vector<T, kColumns>, kRows> rows;                                           \
  };
KILN_CHECK_MATRICES_OF(bool)
KILN_CHECK_MATRICES_OF(char)
KILN_CHECK_MATRICES_OF(uchar)
KILN_CHECK_MATRICES_OF(short)
KILN_CHECK_MATRICES_OF(ushort)
KILN_CHECK_MATRICES_OF(int)
KILN_CHECK_MATRICES_OF(uint)
KILN_CHECK_MATRICES_OF(longlong)
KILN_CHECK_MATRICES_OF(ulonglong)
KILN_CHECK_MATRICES_OF(__half)
KILN_CHECK_MATRICES_OF(float)
KILN_CHECK_MATRICES_OF(double)

#include "checked_operators.h"

#endif
