// Filtering across the edges of a cube's faces, as in Vulkan. Hardware that holds the faces as
// layers cannot, so places near an edge are filtered in software.

#ifndef KILN_CUBES_H
#define KILN_CUBES_H

#include "samplers.h"

namespace kiln::texture {

// A cube of one layer has that on every face.
__device__ inline int LayerOf(int face, int layers) { return face < layers ? face : 0; }

__device__ inline float4 ReadFace(const Level& level, int3 at) {
  return level.Read({at.x, at.y, LayerOf(at.z, level.size().z)});
}

// `at` is a texel of a face, or lies just beyond one of its edges, and so on the next face.
__device__ inline float4 ReadOverEdge(const Level& level, int3 at) {
  const float size = level.size().x;
  const float right = (2 * at.x + 1) / size - 1, down = (2 * at.y + 1) / size - 1;
  const int pair = at.z % kCubeFaces / 2;
  const float along = at.z % 2 == 0 ? 1 : -1, cube = at.z / kCubeFaces;
  const float3 place = pair == 0   ? OnCube(along, -down, -along * right, cube)
                       : pair == 1 ? OnCube(right, along, along * down, cube)
                                   : OnCube(along * right, -down, along, cube);
  return ReadFace(level, {int(place.x * size), int(place.y * size), int(place.z)});
}

// Only three texels meet at a corner. Their mean stands for the fourth.
__device__ __noinline__ inline float4 ReadOnCube(const Level& level, int3 at) {
  const int x = Resolve(at.x, level.size().x, AddressMode::kClamp);
  const int y = Resolve(at.y, level.size().y, AddressMode::kClamp);
  if (x == at.x && y == at.y) return ReadFace(level, at);
  if (x == at.x || y == at.y) return ReadOverEdge(level, at);
  return (ReadFace(level, {x, y, at.z}) + ReadOverEdge(level, {at.x, y, at.z}) +
          ReadOverEdge(level, {x, at.y, at.z})) /
         make_float4(3);
}

__device__ inline Taps TapsOnFace(float coordinate, const Level& level) {
  return TapsAt(Clamp(coordinate, 0, 1), level.size().x, AddressMode::kBorder, Filter::kLinear);
}

__device__ inline float4 SampleLevelOfCube(const TextureDescriptor& texture, int number,
                                           float3 at) {
  const Level level(texture, number);
  return Blend(TapsOnFace(at.x, level), TapsOnFace(at.y, level), Taps{int(at.z), 0, 0},
               [&](int3 texel) { return ReadOnCube(level, texel); });
}

__device__ __forceinline__ float4 SampleCube(const TextureDescriptor& texture, float3 at,
                                             float level) {
  level = Clamp(level, 0, int(texture.image.levels) - 1);
  const float half_texel = 0.5f / Level(texture, int(ceilf(level))).size().x;
  const bool is_inside = fmaxf(fabsf(at.x - 0.5f), fabsf(at.y - 0.5f)) <= 0.5f - half_texel;
  const float layer = LayerOf(int(at.z), texture.image.size[2]);
  return is_inside || texture.sampler.filter == Filter::kPoint
             ? SampleAt(texture, ImageShape::k2dArray, {at.x, at.y, layer}, level)
             : SampleInSoftware<SampleLevelOfCube>(texture, at, level);
}

// Integers have no mean, so at a corner the face's own texel comes twice.
__device__ __noinline__ inline float4 GatherOnCube(const TextureDescriptor& texture, float3 at,
                                                   int channel) {
  const Level level(texture, 0);
  const int last = level.size().x - 1;
  return GatherTaps(TapsOnFace(at.x, level), TapsOnFace(at.y, level), channel, [&](int x, int y) {
    const bool is_corner = (x < 0 || x > last) && (y < 0 || y > last);
    return is_corner && texture.image.type >= ChannelType::kUint8
               ? level.Read({x < 0 ? 0 : last, y < 0 ? 0 : last, int(at.z)})
               : ReadOnCube(level, {x, y, int(at.z)});
  });
}

}  // namespace kiln::texture

#endif
