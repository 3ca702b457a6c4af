// The kernel's side of backends/launch_abi.h.

#ifndef KILN_LAUNCH_H
#define KILN_LAUNCH_H

namespace kiln {

enum class Overrun { kBuffer = 1, kArray, kByteAddress, kVector, kMatrix, kDivision };

struct alignas(16) LaunchHeader {
  volatile unsigned long long* overrun;
  unsigned number;
  unsigned unused;
};

// All that precedes the entry point's parameters.
template <unsigned kRestBytes>
struct LaunchBlock {
  LaunchHeader header;
  char rest[kRestBytes];
};

template <>
struct LaunchBlock<0> {
  LaunchHeader header;
};

// Slang makes a constant block a pointer, at `kOffset`. Its content is among the arguments, whose
// address only the kernel knows, so the kernel sets the pointer.
template <unsigned kOffsetBytes, unsigned kContentOffsetBytes>
struct Link {
  static constexpr unsigned kOffset = kOffsetBytes;
  static constexpr unsigned kContentOffset = kContentOffsetBytes;
};

// The links' offsets count from `holder`, and those of their contents from `header`.
template <typename... Links, typename T>
__device__ __forceinline__ void SetLinks(T& holder, const LaunchHeader* header) {
  const auto set = [&](unsigned offset, const char* content) {
    memcpy(reinterpret_cast<char*>(&holder) + offset, &content, sizeof content);
  };
  (set(Links::kOffset, reinterpret_cast<const char*>(header) + Links::kContentOffset), ...);
}

// The wrapper takes the parameters' types from the entry point, since Slang mangles their names.
template <typename Function>
struct Parameters;

template <typename... Types>
struct Parameters<void(Types...)> {
  static constexpr unsigned kCount = sizeof...(Types);
};

template <unsigned kIndex, typename Function>
struct ParameterAt;

template <typename First, typename... Rest>
struct ParameterAt<0, void(First, Rest...)> {
  using Type = First;
};

template <unsigned kIndex, typename First, typename... Rest>
struct ParameterAt<kIndex, void(First, Rest...)> : ParameterAt<kIndex - 1, void(Rest...)> {};

template <unsigned kIndex, typename Function>
using Parameter = typename ParameterAt<kIndex, Function>::Type;

__device__ constexpr size_t RoundUp(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

}  // namespace kiln

#endif
