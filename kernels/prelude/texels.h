// Texels in linear memory. One that has been read is a float4, which for a texture of integers
// holds their bits.

#ifndef KILN_TEXELS_H
#define KILN_TEXELS_H

namespace kiln::texture {

// These repeat backends/image.h, and TextureDescriptor in backends/launch_abi.h.
enum class Shape : uchar { k2d, k2dArray, k3d };
enum class Channel : uchar { kUnorm8, kSrgb8, kHalf, kFloat, kUint8, kInt8, kUint32, kInt32 };
enum class Filter : uchar { kPoint, kLinear };
enum class AddressMode : uchar { kWrap, kClamp, kMirror, kBorder };

struct Descriptor {
  char* texels;
  unsigned long long hardware_object;
  Shape shape;
  int3 size;
  int levels;
  Channel type;
  int channels;
  Filter filter;
  Filter mip_filter;
  AddressMode address_modes[3];
  uchar hardware_level;
  uchar declared_texel_bytes;
};
static_assert(sizeof(Descriptor) == 56);

__device__ inline int TexelBytes(const Descriptor& texture) {
  const bool is_word = texture.type == Channel::kFloat || texture.type >= Channel::kUint32;
  return texture.channels * (is_word ? 4 : texture.type == Channel::kHalf ? 2 : 1);
}

__device__ inline float Clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

// Inlined, these would make up most of a kernel's code.
__device__ __noinline__ inline float FromSrgb(float x) {
  return x <= 0.04045f ? x / 12.92f : powf((x + 0.055f) / 1.055f, 2.4f);
}
__device__ __noinline__ inline float ToSrgb(float x) {
  return x <= 0.0031308f ? x * 12.92f : 1.055f * powf(x, 1 / 2.4f) - 0.055f;
}

__device__ inline float DecodeChannel(Channel type, const char* texel, int channel) {
  switch (type) {
    case Channel::kUnorm8:
    case Channel::kSrgb8: {
      const float x = uchar(texel[channel]) / 255.0f;
      return type == Channel::kSrgb8 && channel != 3 ? FromSrgb(x) : x;
    }
    case Channel::kHalf:
      return reinterpret_cast<const __half*>(texel)[channel];
    case Channel::kUint8:
      return __int_as_float(uchar(texel[channel]));
    case Channel::kInt8:
      return __int_as_float(int8_t(texel[channel]));
    default:
      return reinterpret_cast<const float*>(texel)[channel];
  }
}

__device__ inline void EncodeChannel(Channel type, char* texel, int channel, float x) {
  switch (type) {
    case Channel::kUnorm8:
    case Channel::kSrgb8:
      x = Clamp(x, 0, 1);
      if (type == Channel::kSrgb8 && channel != 3) x = ToSrgb(x);
      texel[channel] = int(x * 255 + 0.5f);
      break;
    case Channel::kHalf:
      reinterpret_cast<__half*>(texel)[channel] = x;
      break;
    case Channel::kUint8:
    case Channel::kInt8:
      texel[channel] = __float_as_int(x);
      break;
    default:
      reinterpret_cast<float*>(texel)[channel] = x;
  }
}

// Gives the channels that a format lacks their values: 0, and 1 for alpha.
__device__ inline float4 Complete(const Descriptor& texture, float4 texel) {
  if (texture.channels == 4) return texel;
  return {texel.x, texture.channels == 2 ? texel.y : 0, 0,
          texture.type >= Channel::kUint8 ? __int_as_float(1) : 1};
}

// One mip level. One that the texture lacks has no texels.
class Level {
 public:
  __device__ Level(const Descriptor& texture, int level)
      : texture_(texture), texels_(texture.texels), size_(texture.size) {
    if (level < 0 || level >= texture.levels) {
      size_ = {0, 0, 0};
      return;
    }
    const auto halve = [](int size) { return size > 1 ? size / 2 : 1; };
    for (int i = 0; i < level; ++i) {
      texels_ = Address({0, 0, size_.z});
      size_ = {halve(size_.x), halve(size_.y),
               texture.shape == Shape::k3d ? halve(size_.z) : size_.z};
    }
  }

  __device__ int3 size() const { return size_; }

  // Outside the level, this is the border.
  __device__ float4 Read(int3 at) const {
    float4 texel = {0, 0, 0, 0};
    if (Holds(at)) {
      const char* address = Address(at);
      const auto decode = [&](int i) { return DecodeChannel(texture_.type, address, i); };
      texel.x = decode(0);
      if (texture_.channels > 1) texel.y = decode(1);
      if (texture_.channels > 2) texel.z = decode(2), texel.w = decode(3);
    }
    return Complete(texture_, texel);
  }

  // Outside the level, this does nothing.
  __device__ void Write(int3 at, float4 texel) const {
    if (!Holds(at)) return;
    char* address = Address(at);
    const auto encode = [&](int i, float x) { EncodeChannel(texture_.type, address, i, x); };
    encode(0, texel.x);
    if (texture_.channels > 1) encode(1, texel.y);
    if (texture_.channels > 2) encode(2, texel.z), encode(3, texel.w);
  }

 private:
  __device__ bool Holds(int3 at) const {
    return uint(at.x) < uint(size_.x) && uint(at.y) < uint(size_.y) && uint(at.z) < uint(size_.z);
  }

  __device__ char* Address(int3 at) const {
    return texels_ + ((size_t(at.z) * size_.y + at.y) * size_.x + at.x) * TexelBytes(texture_);
  }

  const Descriptor& texture_;
  char* texels_;
  int3 size_;
};

}  // namespace kiln::texture

#endif
