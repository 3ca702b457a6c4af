// A scalar, a vector or a matrix, as an array of scalars.

#ifndef KILN_PARTS_H
#define KILN_PARTS_H

namespace kiln {

template <typename T, typename = void>
struct Parts {
  using Scalar = T;
  static constexpr int kCount = 1;
};
template <typename T>
struct Parts<T, decltype(void(T::x))> {
  using Scalar = decltype(T::x);
  static constexpr int kCount = sizeof(T) / sizeof(Scalar);
};
template <>
struct Parts<__half3> {  // It has padding.
  using Scalar = __half;
  static constexpr int kCount = 3;
};
template <typename T, int kRows, int kColumns>
struct Parts<Matrix<T, kRows, kColumns>> {
  using Scalar = T;
  static constexpr int kCount = kRows * kColumns;
};

template <typename T>
using ScalarOf = typename Parts<T>::Scalar;

// A scalar is each of its parts.
template <typename T>
__device__ __forceinline__ ScalarOf<T>& PartOf(T& value, int index) {
  return reinterpret_cast<ScalarOf<T>*>(&value)[Parts<T>::kCount == 1 ? 0 : index];
}
template <typename T, int kRows, int kColumns>
__device__ __forceinline__ T& PartOf(Matrix<T, kRows, kColumns>& matrix, int index) {
  return PartOf(matrix[index / kColumns], index % kColumns);
}

// Each part of the result is `function` of the operands' parts in the same place.
template <typename Result, typename Function, typename... Operands>
__device__ __forceinline__ Result MapParts(Function function, Operands... operands) {
  Result result;
  for (int i = 0; i < Parts<Result>::kCount; ++i)
    PartOf(result, i) = function(PartOf(operands, i)...);
  return result;
}

// The bits of an integer type, and 0 for any other.
template <typename T>
constexpr int kIntegerBits = 0;
#define KILN_INTEGER(T)                          \
  template <>                                    \
  constexpr int kIntegerBits<T> = 8 * sizeof(T); \
  template <>                                    \
  constexpr int kIntegerBits<unsigned T> = 8 * sizeof(T);
KILN_INTEGER(char)
KILN_INTEGER(short)
KILN_INTEGER(int)
KILN_INTEGER(long)
KILN_INTEGER(long long)
template <>
constexpr int kIntegerBits<signed char> = 8;

// As the type of a template's parameter, this leaves the template out unless `kCondition` holds.
template <bool kCondition>
struct OnlyIf {};
template <>
struct OnlyIf<true> {
  using Type = int;
};

template <typename T>
constexpr bool kIsSigned = T(-1) < T(0);

}  // namespace kiln

#endif
