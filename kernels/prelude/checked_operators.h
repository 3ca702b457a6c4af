// The operations that C++ leaves undefined for some values, and that processors therefore answer
// each in its own way. A checked kernel gives them one answer, or fails. See operators.h.

#ifndef KILN_CHECKED_OPERATORS_H
#define KILN_CHECKED_OPERATORS_H

#include "operators.h"

namespace kiln::operators {

// The least integer divided by -1 wraps, and so `by_minus_one` does without the division.
#define KILN_DIVIDING(symbol, by_minus_one)                                                      \
  KILN_LEFT_OPERAND(symbol)                                                                      \
  template <typename T, typename U>                                                              \
  __device__ __forceinline__ auto operator symbol(Left<T> left, U right) {                       \
    if constexpr (kIntegerBits<ScalarOf<T>> == 0 || kIntegerBits<ScalarOf<U>> == 0) {            \
      return left.value symbol right;                                                            \
    } else {                                                                                     \
      using Result = decltype(Wrap<T>(left.value symbol right));                                 \
      using Scalar = ScalarOf<Result>;                                                           \
      const auto divide = [](Scalar x, Scalar y) -> Scalar {                                     \
        Require(y != 0, Overrun::kDivision);                                                     \
        return kIsSigned<Scalar> && y == Scalar(-1) ? Scalar(by_minus_one) : Scalar(x symbol y); \
      };                                                                                         \
      return MapParts<Result>(divide, left.value, right);                                        \
    }                                                                                            \
  }
KILN_DIVIDING(/, 0ull - x)
KILN_DIVIDING(%, 0)

template <typename Integer, typename Float>
__device__ __forceinline__ Integer Saturate(Float x) {
  constexpr Integer kHalfway = Integer(1) << (kIntegerBits<Integer> - kIsSigned<Integer> - 1);
  constexpr Integer kMost = kHalfway - 1 + kHalfway;
  constexpr Integer kLeast = ~kMost;
  if (x >= Float(kHalfway) * 2) return kMost;
  return x > Float(kLeast) ? Integer(x) : x != x ? 0 : kLeast;
}

// A cast to an integer. A float that is out of range gives the nearest one, and a NaN gives 0.
template <typename Integer, typename T>
__device__ __forceinline__ constexpr Integer To(T x) {
  return (Integer)x;
}
template <typename Integer>
__device__ __forceinline__ Integer To(float x) {
  return Saturate<Integer>(x);
}
template <typename Integer>
__device__ __forceinline__ Integer To(double x) {
  return Saturate<Integer>(x);
}
template <typename Integer>
__device__ __forceinline__ Integer To(__half x) {
  return Saturate<Integer>(float(x));
}

}  // namespace kiln::operators

// The same cast of a matrix. These are more specialised than the prelude's.
#define KILN_CAST_MATRICES_OF(Float)                                                             \
  template <typename T, int kRows, int kColumns,                                                 \
            typename kiln::OnlyIf<kiln::kIntegerBits<T> != 0>::Type = 0>                         \
  __device__ Matrix<T, kRows, kColumns> makeMatrix(const Matrix<Float, kRows, kColumns>& from) { \
    Matrix<T, kRows, kColumns> to;                                                               \
    for (int i = 0; i < kRows * kColumns; ++i) {                                                 \
      kiln::PartOf(to, i) =                                                                      \
          kiln::operators::To<T>(kiln::PartOf(from[i / kColumns], i % kColumns));                \
    }                                                                                            \
    return to;                                                                                   \
  }
KILN_CAST_MATRICES_OF(__half)
KILN_CAST_MATRICES_OF(float)
KILN_CAST_MATRICES_OF(double)

#endif
