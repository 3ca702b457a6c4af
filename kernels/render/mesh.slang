// Accessors for what a mesh's arrays pack. Each packed vector is one load.

import scene;

// Unit vectors are folded onto an octahedron, with 16 bits for each coordinate: Cigolle et al., "A
// Survey of Efficient Representations for Independent Unit Vectors" (2014).
uint encode_octahedral(float3 v) {
  float2 folded = v.xy / (abs(v.x) + abs(v.y) + abs(v.z));
  if (v.z < 0) folded = copysign(1 - abs(folded.yx), folded);
  int2 snorm = int2(round(clamp(folded, -1, 1) * 32767));
  return uint(snorm.x & 0xffff | snorm.y << 16);
}

float3 decode_octahedral(uint packed) {
  float2 folded = float2(int2(packed << 16, packed) >> 16) / 32767;
  float z = 1 - abs(folded.x) - abs(folded.y);
  return normalize(float3(folded - copysign(float2(saturate(-z)), folded), z));
}

extension Vertex {
  float3 normal() { return decode_octahedral(asuint(position.w)); }
  float3 rgb() { return float3(color.x & 0xffff, color.x >> 16, color.y) / 65535; }
  // The same vertex elsewhere. The normal may have any length.
  Vertex moved(float3 p, float3 n) {
    return { float4(p, asfloat(encode_octahedral(n))), uv, color };
  }
}

extension ClusterBounds {
  float cone_sine() { return centre.w; }
  float3 cone_axis() {
    int packed = asint(half_extents.w);
    return float3(int3(packed << 24, packed << 16, packed << 8) >> 24) / 127;
  }
}

extension ClusterLane {
  bool has_triangle() { return asint(position.w) < 0; }
  // The lane that holds one of the triangle's vertices.
  uint vertex_lane(int corner) { return shuffle_lane(corner) & 0xff; }
  // The same for a shuffle, which ignores the higher bits.
  uint shuffle_lane(int corner) { return asuint(position.w) >> 8 * corner; }
}
