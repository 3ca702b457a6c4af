// Texels in linear memory. One that has been read is a float4, which for a texture of integers
// holds their bits.

#ifndef KILN_TEXELS_H
#define KILN_TEXELS_H

#include "texture_descriptor.h"

namespace kiln::texture {

__device__ inline int TexelBytes(const TextureDescriptor& texture) {
  const bool is_word =
      texture.image.type == ChannelType::kFloat || texture.image.type >= ChannelType::kUint32;
  return int(texture.image.channels) * (is_word                                    ? 4
                                        : texture.image.type == ChannelType::kHalf ? 2
                                                                                   : 1);
}

__device__ inline float Clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

// Inlined, these would make up most of a kernel's code.
__device__ __noinline__ inline float FromSrgb(float x) {
  return x <= 0.04045f ? x / 12.92f : powf((x + 0.055f) / 1.055f, 2.4f);
}
__device__ __noinline__ inline float ToSrgb(float x) {
  return x <= 0.0031308f ? x * 12.92f : 1.055f * powf(x, 1 / 2.4f) - 0.055f;
}

__device__ inline float DecodeChannel(ChannelType type, const char* texel, int channel) {
  switch (type) {
    case ChannelType::kUnorm8:
    case ChannelType::kSrgb8: {
      const float x = uchar(texel[channel]) / 255.0f;
      return type == ChannelType::kSrgb8 && channel != 3 ? FromSrgb(x) : x;
    }
    case ChannelType::kHalf:
      return reinterpret_cast<const __half*>(texel)[channel];
    case ChannelType::kUint8:
      return __int_as_float(uchar(texel[channel]));
    case ChannelType::kInt8:
      return __int_as_float(int8_t(texel[channel]));
    default:
      return reinterpret_cast<const float*>(texel)[channel];
  }
}

__device__ inline void EncodeChannel(ChannelType type, char* texel, int channel, float x) {
  switch (type) {
    case ChannelType::kUnorm8:
    case ChannelType::kSrgb8:
      x = Clamp(x, 0, 1);
      if (type == ChannelType::kSrgb8 && channel != 3) x = ToSrgb(x);
      texel[channel] = int(x * 255 + 0.5f);
      break;
    case ChannelType::kHalf:
      reinterpret_cast<__half*>(texel)[channel] = x;
      break;
    case ChannelType::kUint8:
    case ChannelType::kInt8:
      texel[channel] = __float_as_int(x);
      break;
    default:
      reinterpret_cast<float*>(texel)[channel] = x;
  }
}

// Gives the channels that a format lacks their values: 0, and 1 for alpha.
__device__ inline float4 Complete(const TextureDescriptor& texture, float4 texel) {
  if (texture.image.channels == 4) return texel;
  return {texel.x, texture.image.channels == 2 ? texel.y : 0, 0,
          texture.image.type >= ChannelType::kUint8 ? __int_as_float(1) : 1};
}

// One mip level. One that the texture lacks has no texels.
class Level {
 public:
  __device__ Level(const TextureDescriptor& texture, int level)
      : texture_(texture),
        texels_(reinterpret_cast<char*>(texture.texels)),
        size_{int(texture.image.size[0]), int(texture.image.size[1]), int(texture.image.size[2])} {
    if (level < 0 || level >= int(texture.image.levels)) {
      size_ = {0, 0, 0};
      return;
    }
    const auto halve = [](int size) { return size > 1 ? size / 2 : 1; };
    for (int i = 0; i < level; ++i) {
      texels_ = Address({0, 0, size_.z});
      size_ = {halve(size_.x), halve(size_.y),
               texture.image.shape == ImageShape::k3d ? halve(size_.z) : size_.z};
    }
  }

  __device__ int3 size() const { return size_; }

  // Outside the level, this is the border.
  __device__ float4 Read(int3 at) const {
    float4 texel = {0, 0, 0, 0};
    if (Holds(at)) {
      const char* address = Address(at);
      const auto decode = [&](int i) { return DecodeChannel(texture_.image.type, address, i); };
      texel.x = decode(0);
      if (texture_.image.channels > 1) texel.y = decode(1);
      if (texture_.image.channels > 2) texel.z = decode(2), texel.w = decode(3);
    }
    return Complete(texture_, texel);
  }

  // Outside the level, this does nothing.
  __device__ void Write(int3 at, float4 texel) const {
    if (!Holds(at)) return;
    char* address = Address(at);
    const auto encode = [&](int i, float x) { EncodeChannel(texture_.image.type, address, i, x); };
    encode(0, texel.x);
    if (texture_.image.channels > 1) encode(1, texel.y);
    if (texture_.image.channels > 2) encode(2, texel.z), encode(3, texel.w);
  }

  __device__ char* Address(int3 at) const {
    return texels_ + ((size_t(at.z) * size_.y + at.y) * size_.x + at.x) * TexelBytes(texture_);
  }

 private:
  __device__ bool Holds(int3 at) const {
    return uint(at.x) < uint(size_.x) && uint(at.y) < uint(size_.y) && uint(at.z) < uint(size_.z);
  }

  const TextureDescriptor& texture_;
  char* texels_;
  int3 size_;
};

}  // namespace kiln::texture

#endif
