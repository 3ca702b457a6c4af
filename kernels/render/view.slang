// A camera, and what each frame works out about each instance before it casts any ray.

import mesh;
import pose;

// It looks along its -Z with +Y up.
struct Camera {
  uint2 size;
  float2 focal_length;
  float2 principal_point;
  float near;
  float far;
  int body;
  Pose on_body;

  // The ray through a pixel's centre, whose t is depth.
  float3 direction_of(uint2 pixel) {
    float2 slope = (float2(pixel) - principal_point) / focal_length;
    return float3(slope.x, -slope.y, -1);
  }
}

// From the camera's space to an instance's own, as three rows.
struct ToInstance {
  float4 x;
  float4 y;
  float4 z;

  Ray ray_of(float3 direction) {
    return {float3(x.w, y.w, z.w),
            float3(dot(x.xyz, direction), dot(y.xyz, direction), dot(z.xyz, direction))};
  }

  // Takes a normal the other way.
  float3 normal_from(float3 normal) { return normal.x * x.xyz + normal.y * y.xyz + normal.z * z.xyz; }
}

// Where in the picture an instance can be. It is one vector, so that it is one load.
struct Footprint {
  uint4 words;

  __init(uint instance, uint2 first_pixel, uint2 last_pixel, float nearest) {
    words = uint4(first_pixel.x | first_pixel.y << 16, last_pixel.x | last_pixel.y << 16,
                  asuint(nearest), instance);
  }

  uint instance() { return words.w; }
  // No point of the instance has a smaller depth.
  float nearest() { return asfloat(words.z); }

  // Whether it meets the pixels from `first` to `last`.
  bool overlaps(uint2 first, uint2 last) {
    return (last.x >= (words.x & 0xffff)) & (last.y >= words.x >> 16) &
           (first.x <= (words.y & 0xffff)) & (first.y <= words.y >> 16);
  }
}
