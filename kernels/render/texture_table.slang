// Bindless textures: a table of them in memory. Those that are a kernel's parameters could be only
// a few.

import geometry;
import kiln.texture_descriptor;

// Texture coordinates, and how they change from one ray to the next across and down the picture.
struct TexCoord {
  float2 uv;
  float2 duvdx = float2(0);
  float2 duvdy = float2(0);
}

// The same for a cube: a direction from its centre, of any length.
struct CubeCoord {
  float3 w;
  float3 dwdx;
  float3 dwdy;

  // How far a step of `dw` goes on the face, squared, if that is 1 wide.
  float squared_step(float3 dw) {
    float3 size = abs(w);
    float3 major = size.z >= max(size.x, size.y) ? float3(0, 0, 1)
                   : size.y >= size.x            ? float3(0, 1, 0)
                                                 : float3(1, 0, 0);
    float3 step = (dw - w * (dot(dw, major) / dot(w, major))) / (2 * dot(w, major));
    return dot(step, step);
  }
}

[__readNone]
float4 sample_2d(StructuredBuffer<TextureDescriptor> table, uint index, float3 at, float level) {
  __intrinsic_asm
      "kiln::texture::SampleAt(reinterpret_cast<const kiln::texture::TextureDescriptor&>($0[$1]), kiln::texture::ImageShape::k2d, $2, $3)";
}

// It filters across the edges of the faces.
[__readNone]
float4 sample_cube(StructuredBuffer<TextureDescriptor> table, uint index, float3 direction,
                   float level) {
  __intrinsic_asm
      "kiln::texture::SampleCube(reinterpret_cast<const kiln::texture::TextureDescriptor&>($0[$1]), kiln::texture::OnCube($2.x, $2.y, $2.z, 0), $3)";
}

struct TextureTable {
  StructuredBuffer<TextureDescriptor> table;

  // The level of detail is OpenGL's: a texel is as large as the longer differential, so that
  // nothing aliases.
  [ForceInline]
  float level_of(uint index, TexCoord at) {
    float2 size = float2(table[index].image.size[0], table[index].image.size[1]);
    float2 dx = at.duvdx * size, dy = at.duvdy * size;
    return log2(max(dot(dx, dx), dot(dy, dy))) / 2;
  }
  [ForceInline]
  float level_of(uint index, CubeCoord at) {
    float step2 = max(at.squared_step(at.dwdx), at.squared_step(at.dwdy));
    return log2(step2 * sqr(table[index].image.size[0])) / 2;
  }

  [ForceInline]
  float4 sample(uint index, TexCoord at, bool mipmaps) {
    return sample_2d(table, index, float3(at.uv, 0), mipmaps ? level_of(index, at) : 0);
  }
  [ForceInline]
  float4 sample(uint index, CubeCoord at, bool mipmaps) {
    return sample_cube(table, index, at.w, mipmaps ? level_of(index, at) : 0);
  }

  // Of a cube map with Y up, or an equirectangular one. `w` is in the world, and has length 1.
  [ForceInline]
  float3 sample_environment(uint index, float3 w) {
    if (table[index].image.size[2] > 1)
      return sample_cube(table, index, float3(w.x, w.z, -w.y), 0).rgb;
    float phi = atan2(w.y, w.x), theta = acos(clamp(w.z, -1, 1));
    return sample_2d(table, index, float3(0.5 - phi / (2 * kPi), theta / kPi, 0), 0).rgb;
  }
}
