// The CPU's quick way to filter the commonest textures: four bytes, in a 2D image or in layers. A
// texel's channels are one vector.

#ifndef KILN_CPU_SAMPLERS_H
#define KILN_CPU_SAMPLERS_H

#include "taps.h"
#include "texels.h"

namespace kiln::texture {

inline bool HasQuickPath(const TextureDescriptor& texture) {
  return texture.image.type <= ChannelType::kSrgb8 && texture.image.channels == 4 &&
         texture.image.shape != ImageShape::k3d && texture.sampler.filter == Filter::kLinear &&
         texture.sampler.address_modes[0] <= AddressMode::kClamp &&
         texture.sampler.address_modes[1] <= AddressMode::kClamp;
}

using Channels = float __attribute__((vector_size(16)));

inline constexpr struct SrgbTable {
  constexpr SrgbTable() {
    for (int i = 0; i < 256; ++i) {
      values[i] =
          i <= 10 ? i / 255.0f / 12.92f : __builtin_powf((i / 255.0f + 0.055f) / 1.055f, 2.4f);
    }
  }
  float values[256] = {};
} kFromSrgb;

// The level's texels, times 255 unless they are sRGB.
template <bool kIsSrgb>
__forceinline__ Channels SampleBytes(const TextureDescriptor& texture, int number, float3 at) {
  using Bytes = uchar __attribute__((vector_size(4)));
  using Words = int __attribute__((vector_size(16)));
  const Level level(texture, number);
  const int3 size = level.size();
  const Taps x = TapsAt(at.x, size.x, texture.sampler.address_modes[0], Filter::kLinear);
  const Taps y = TapsAt(at.y, size.y, texture.sampler.address_modes[1], Filter::kLinear);
  const Bytes* layer = reinterpret_cast<const Bytes*>(level.Address({0, 0, int(at.z)}));
  const auto read = [&](int column, int row) {
    const Bytes texel = layer[size_t(row) * size.x + column];
    if constexpr (kIsSrgb) {
      const float* table = kFromSrgb.values;
      return Channels{table[texel[0]], table[texel[1]], table[texel[2]], float(texel[3])};
    }
    return __builtin_convertvector(Words{texel[0], texel[1], texel[2], texel[3]}, Channels);
  };
  const auto along = [&](int row) {
    return read(x.low, row) * (1 - x.share) + read(x.high, row) * x.share;
  };
  return along(y.low) * (1 - y.share) + along(y.high) * y.share;
}

template <bool kIsSrgb>
__noinline__ inline float4 SampleQuickly(const TextureDescriptor& texture, float3 at, float level) {
  if (texture.sampler.mip_filter == Filter::kPoint) level = floorf(level + 0.5f);
  const int finer = int(level);
  // Within one period, an index seldom needs dividing.
  if (texture.sampler.address_modes[0] == AddressMode::kWrap) at.x -= floorf(at.x);
  if (texture.sampler.address_modes[1] == AddressMode::kWrap) at.y -= floorf(at.y);
  Channels sum = SampleBytes<kIsSrgb>(texture, finer, at);
  if (const float share = level - finer; share != 0) {
    sum = sum * (1 - share) + SampleBytes<kIsSrgb>(texture, finer + 1, at) * share;
  }
  sum /= kIsSrgb ? Channels{1, 1, 1, 255} : Channels{255, 255, 255, 255};
  return {sum[0], sum[1], sum[2], sum[3]};
}

}  // namespace kiln::texture

#endif
