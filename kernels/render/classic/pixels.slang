// The rays through a picture's pixels, and how a triangle's values change from one to the next.

import geometry;

// One of a tile's samples.
struct SamplePlace {
  uint world;
  uint2 pixel;
  // Of the pixel from the tile's centre, and of the sample from the pixel's.
  float2 in_tile;
  float2 in_pixel;
}

// The ray through a pixel's centre, in the picture or in the mirror.
struct PixelRay {
  Ray ray;
  // Its differentials across and down the picture: of its origin if rays are parallel, and else of
  // its direction.
  float3 dx;
  float3 dy;
  bool is_parallel;
  float3 eye;
  // What every colour is multiplied by before it is lit: 1, or the mirror's reflectance.
  float tint;

  // What those differentials are multiplied by, at this depth.
  float spread_at(float t) { return is_parallel ? 1 : t; }

  // The ray through a point that is this many pixels from the centre.
  [ForceInline]
  Ray through(float2 offset) {
    float3 step = offset.x * dx + offset.y * dy;
    Ray moved = ray;
    if (is_parallel) {
      moved.origin += step;
    } else {
      moved.direction += step;
    }
    return moved;
  }
  [ForceInline]
  PixelRay moved_by(float2 offset) { return { through(offset), dx, dy, is_parallel, eye, tint }; }
}

// A triangle's barycentric coordinates and its depth, across the picture. Places are in pixels,
// from any origin.
struct Interpolator {
  float2 anchor;
  float4 value;
  float4 dx;
  float4 dy;
  // Perspective divides a step by 1 + dot(step, convergence).
  float2 convergence;

  // `pixel` is at the anchor. It may pass outside the triangle, whose values are then extrapolated.
  static Interpolator of(float3 p0, float3 p1, float3 p2, PixelRay pixel, float2 anchor,
                         out float3 n) {
    // The edges are scaled, since the normal of a tiny triangle would underflow when it is squared.
    float scale = rsqrt(dot(p1 - p0, p1 - p0) + dot(p2 - p0, p2 - p0));
    float3 e1 = (p1 - p0) * scale, e2 = (p2 - p0) * scale;
    n = cross(e1, e2);
    float3 n_dual = n * (scale / dot(n, n)), db1dp = cross(e2, n_dual), db2dp = cross(n_dual, e1);
    float3x3 dbdp = { -db1dp - db2dp, db1dp, db2dp };

    float3 direction = pixel.ray.direction;
    float inverse_approach = 1 / dot(direction, n),
          t = dot(p0 - pixel.ray.origin, n) * inverse_approach;
    float2 tilt = float2(dot(pixel.dx, n), dot(pixel.dy, n)) * inverse_approach;
    float spread = pixel.spread_at(t);
    return { anchor, float4(float3(1, 0, 0) + mul(dbdp, pixel.ray.at(t) - p0), t),
             float4(mul(dbdp, pixel.dx - direction * tilt.x), -tilt.x) * spread,
             float4(mul(dbdp, pixel.dy - direction * tilt.y), -tilt.y) * spread,
             pixel.is_parallel ? float2(0) : tilt };
  }

  [ForceInline]
  float foreshortening(float2 place) { return 1 / (1 + dot(place - anchor, convergence)); }
  [ForceInline]
  float4 at(float2 place) {
    float2 step = (place - anchor) * foreshortening(place);
    return value + step.x * dx + step.y * dy;
  }
  // How the coordinates change there, across and down.
  [ForceInline]
  float2x3 gradient(float2 place) {
    float3 change = at(place).xyz - value.xyz;
    return float2x3(dx.xyz - change * convergence.x, dy.xyz - change * convergence.y) *
           foreshortening(place);
  }
}
