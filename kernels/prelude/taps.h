// Which texels a filter reads.

#ifndef KILN_TAPS_H
#define KILN_TAPS_H

#include "texels.h"

namespace kiln::texture {

// The two texels that a coordinate falls between along one axis, and the share of the second.
struct Taps {
  __device__ int Index(bool second) const { return second ? high : low; }
  __device__ float Weight(bool second) const { return second ? share : 1 - share; }

  int low;
  int high;
  float share;
};

// With a border, the result may be outside the level.
__device__ inline int Resolve(int index, int size, AddressMode mode) {
  if (mode == AddressMode::kBorder || uint(index) < uint(size)) return index;
  if (mode == AddressMode::kClamp) return index < 0 ? 0 : index >= size ? size - 1 : index;
  const int period = mode == AddressMode::kMirror ? 2 * size : size;
  index %= period;
  if (index < 0) index += period;
  return index < size ? index : period - 1 - index;
}

__device__ inline Taps TapsAt(float coordinate, int size, AddressMode mode, Filter filter,
                              int offset = 0) {
  constexpr float kFarthest = 1 << 30;  // Keeps the index an int, even for a NaN.
  const bool is_linear = filter == Filter::kLinear;
  const float position =
      Clamp(coordinate * size + offset, -kFarthest, kFarthest) - (is_linear ? 0.5f : 0);
  const float whole = floorf(position);
  return {Resolve(int(whole), size, mode), Resolve(int(whole) + 1, size, mode),
          is_linear ? position - whole : 0};
}

}  // namespace kiln::texture

#endif
