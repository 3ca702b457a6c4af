// Filtering, in software and by the hardware. A place is (u, v, w), where w is the layer of an
// array.

#ifndef KILN_SAMPLERS_H
#define KILN_SAMPLERS_H

#include "taps.h"
#include "texels.h"

#ifdef KILN_HOST
#include "cpu_samplers.h"
#endif

#if defined(__HIP__) && !defined(__HIP_NO_IMAGE_SUPPORT)
#define KILN_AMD_SAMPLER 1
using KilnPair = float __attribute__((ext_vector_type(2)));
using KilnQuad = float __attribute__((ext_vector_type(4)));
using KilnWords = unsigned __attribute__((address_space(4)))*;
extern "C" {
__device__ KilnQuad __ockl_image_sample_lod_2D(KilnWords, KilnWords, KilnPair, float);
__device__ KilnQuad __ockl_image_sample_lod_2Da(KilnWords, KilnWords, KilnQuad, float);
__device__ KilnQuad __ockl_image_sample_lod_3D(KilnWords, KilnWords, KilnQuad, float);
}
#endif

namespace kiln::texture {

template <typename Read>
__device__ __forceinline__ float4 Blend(Taps x, Taps y, Taps z, Read read) {
  float4 sum = {0, 0, 0, 0};
#pragma nounroll
  for (int corner = 0; corner < 8; ++corner) {
    const float weight = x.Weight(corner & 1) * y.Weight(corner & 2) * z.Weight(corner & 4);
    if (weight == 0) continue;  // An infinite texel must not spoil its neighbours.
    const float4 texel = read({x.Index(corner & 1), y.Index(corner & 2), z.Index(corner & 4)});
    if (weight == 1) return texel;  // The bits of an integer must meet no arithmetic.
    sum = sum + texel * make_float4(weight);
  }
  return sum;
}

__device__ inline float4 SampleLevelInSoftware(const TextureDescriptor& texture, int number,
                                               float3 at) {
  const Level level(texture, number);
  const Taps x =
      TapsAt(at.x, level.size().x, texture.sampler.address_modes[0], texture.sampler.filter);
  const Taps y =
      TapsAt(at.y, level.size().y, texture.sampler.address_modes[1], texture.sampler.filter);
  const Taps z =
      texture.image.shape == ImageShape::k3d
          ? TapsAt(at.z, level.size().z, texture.sampler.address_modes[2], texture.sampler.filter)
          : Taps{int(at.z), 0, 0};
  return Blend(x, y, z, [&](int3 texel) { return level.Read(texel); });
}

template <auto kSampleLevel = SampleLevelInSoftware>
__device__ __noinline__ inline float4 SampleInSoftware(const TextureDescriptor& texture, float3 at,
                                                       float level) {
  if (texture.sampler.mip_filter == Filter::kPoint) level = floorf(level + 0.5f);
  const int finer = int(level);
  const float4 texel = kSampleLevel(texture, finer, at);
  if (level == finer) return texel;
  const float4 share = make_float4(level - finer);
  return texel * (make_float4(1) - share) + kSampleLevel(texture, finer + 1, at) * share;
}

// `shape` is the texture's, but known to the compiler. The layer is one that the texture has.
__device__ __forceinline__ float4 SampleAt(const TextureDescriptor& texture, ImageShape shape,
                                           float3 at, float level) {
  level = Clamp(level, 0, int(texture.image.levels) - 1);
  const unsigned long long object = texture.hardware_object;
  const float object_level = level + texture.hardware_level;
#if defined(KILN_NVRTC)
  if (object != 0) {
    return Complete(texture,
                    shape == ImageShape::k2d ? tex2DLod<float4>(object, at.x, at.y, object_level)
                    : shape == ImageShape::k3d
                        ? tex3DLod<float4>(object, at.x, at.y, at.z, object_level)
                        : tex2DLayeredLod<float4>(object, at.x, at.y, int(at.z), object_level));
  }
#elif defined(KILN_AMD_SAMPLER)
  if (object != 0) {
    // HIP's object is the address of 12 words for the image, and then those for the sampler.
    const KilnWords image = (KilnWords)object;
    const KilnWords sampler = image + 12;
    const KilnQuad place = {at.x, at.y, at.z, 0};
    const KilnQuad texel = shape == ImageShape::k2d
                               ? __ockl_image_sample_lod_2D(image, sampler, place.xy, object_level)
                           : shape == ImageShape::k3d
                               ? __ockl_image_sample_lod_3D(image, sampler, place, object_level)
                               : __ockl_image_sample_lod_2Da(image, sampler, place, object_level);
    return Complete(texture, {texel.x, texel.y, texel.z, texel.w});
  }
#elif defined(KILN_HOST)
  if (HasQuickPath(texture)) {
    return texture.image.type == ChannelType::kSrgb8 ? SampleQuickly<true>(texture, at, level)
                                                     : SampleQuickly<false>(texture, at, level);
  }
#endif
  return SampleInSoftware(texture, at, level);
}

constexpr int kCubeFaces = 6;

// The faces are +X, -X, +Y, -Y, +Z and -Z, as in every graphics API.
__device__ inline float3 OnCube(float x, float y, float z, float cube) {
  const auto on_face = [&](int pair, float along, float right, float down) {
    const float scale = 0.5f / fabsf(along);
    return float3{right * scale + 0.5f, down * scale + 0.5f,
                  cube * kCubeFaces + 2 * pair + (along < 0)};
  };
  if (fabsf(z) >= fmaxf(fabsf(x), fabsf(y))) return on_face(2, z, z < 0 ? -x : x, -y);
  if (fabsf(y) >= fabsf(x)) return on_face(1, y, x, y < 0 ? -z : z);
  return on_face(0, x, x < 0 ? z : -z, -y);
}

// One channel of the four texels that a linear filter would blend, in Direct3D's order.
template <typename Read>
__device__ __forceinline__ float4 GatherTaps(Taps x, Taps y, int channel, Read read) {
  const auto pick = [&](int column, int row) {
    const float4 texel = read(column, row);
    return (&texel.x)[channel];
  };
  return {pick(x.low, y.high), pick(x.high, y.high), pick(x.high, y.low), pick(x.low, y.low)};
}

__device__ __noinline__ inline float4 GatherAt(const TextureDescriptor& texture, float3 at,
                                               int2 offset, int channel) {
  const Level level(texture, 0);
  const Taps x =
      TapsAt(at.x, level.size().x, texture.sampler.address_modes[0], Filter::kLinear, offset.x);
  const Taps y =
      TapsAt(at.y, level.size().y, texture.sampler.address_modes[1], Filter::kLinear, offset.y);
  return GatherTaps(x, y, channel,
                    [&](int column, int row) { return level.Read({column, row, int(at.z)}); });
}

}  // namespace kiln::texture

#endif
