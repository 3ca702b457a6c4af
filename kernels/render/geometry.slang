// Rays, boxes and transforms.

__exported import kiln.pose;

static const float kPi = 3.14159265;
static const float kInfinity = 1.0 / 0.0;
static const float kNan = kInfinity * 0;

float sqr(float x) { return x * x; }
// Of a number that is not negative.
float next_float_up(float x) { return asfloat(asuint(x) + 1); }
float max_component(float3 v) { return max(v.x, max(v.y, v.z)); }
float min_component(float3 v) { return min(v.x, min(v.y, v.z)); }

// Slang's own is a loop over the elements, which keeps a vector in memory on the CPU.
float3 fma(float3 a, float3 b, float3 c) {
  return { fma(a.x, b.x, c.x), fma(a.y, b.y, c.y), fma(a.z, b.z, c.z) };
}

// The order of rounding is spelled out, so that one point gets the very same value wherever these
// are inlined. Watertight tests rely on that.
float fused_dot(float3 a, float3 b) { return fma(a.x, b.x, fma(a.y, b.y, a.z * b.z)); }
float plane_distance(float4 plane, float3 p) {
  return fma(plane.x, p.x, fma(plane.y, p.y, fma(plane.z, p.z, plane.w)));
}

// A product that no compiler fuses with a later sum.
float3 rounded_product(float3 a, float3 b) { return fma(a, b, float3(0)); }
float rounded_product(float a, float b) { return fma(a, b, 0); }

// An integer that sorts as the float does, and back.
uint to_ordered(float x) { return asuint(x) ^ (uint(asint(x) >> 31) | 1u << 31); }
float from_ordered(uint bits) { return asfloat(bits ^ (uint(int(~bits) >> 31) | 1u << 31)); }

// 1 / direction, and finite.
float3 safe_reciprocal(float3 direction) {
  float least = 1e-20 * (abs(direction.x) + abs(direction.y) + abs(direction.z));
  return 1 / select(abs(direction) < least, float3(least), direction);
}

// `normalize` takes a root and then a reciprocal.
float3 fast_normalize(float3 v) { return v * rsqrt(dot(v, v)); }

// The direction of `v`, or of `fallback` if it has none.
float3 safe_normalize(float3 v, float3 fallback) {
  float length2 = dot(v, v);
  return length2 > 1e-36 && length2 < kInfinity ? v * rsqrt(length2) : normalize(fallback);
}

// A rotation, if it has length 1.
struct Quaternion {
  float w;
  float3 xyz;

  // About `v`, by its length in radians.
  static Quaternion from_rotation_vector(float3 v) {
    float angle = length(v);
    return { cos(angle / 2), v * (angle > 1e-3 ? sin(angle / 2) / angle : 0.5) };
  }

  // Clients write quaternions, so each is normalised. One of length 0 becomes NaN.
  Quaternion normalized() {
    float scale = rsqrt(w * w + dot(xyz, xyz));
    return { w * scale, xyz * (scale > 0 ? scale : kNan) };
  }

  Quaternion inverse() { return { w, -xyz }; }
  float3 rotate(float3 v) { return v + 2 * cross(xyz, cross(xyz, v) + w * v); }
  // Where it takes X, Y and Z, as rows.
  float3x3 axes() {
    return { rotate(float3(1, 0, 0)), rotate(float3(0, 1, 0)), rotate(float3(0, 0, 1)) };
  }
}

// Hamilton's product, which rotates by `b` and then by `a`.
Quaternion operator*(Quaternion a, Quaternion b) {
  return { a.w * b.w - dot(a.xyz, b.xyz), a.w * b.xyz + b.w * a.xyz + cross(a.xyz, b.xyz) };
}

extension Pose {
  __init(float3 position, Quaternion rotation) { this = Pose(position, rotation.w, rotation.xyz); }
  property Quaternion rotation {
    get { return { w, xyz }; }
  }
}

// The points origin + t * direction, for t in [t_min, t_max). The direction need not have length 1.
// A search for a hit shortens the ray, which then ends at the hit.
struct Ray {
  float3 origin;
  float3 direction;
  float t_min;
  float t_max;

  float3 at(float t) { return origin + t * direction; }
  float3 end() { return at(t_max); }
  bool contains(float t) { return (t >= t_min) & (t < t_max); }
}

// An affine transform, as three rows. One that is named `a_from_b` takes space b to space a.
struct Transform {
  float4 x;
  float4 y;
  float4 z;

  static Transform of(float3x3 linear, float3 translation) {
    return { float4(linear[0], translation.x), float4(linear[1], translation.y),
             float4(linear[2], translation.z) };
  }
  // It is not finite if there is none.
  Transform inverse() {
    float3x3 cofactors = { cross(y.xyz, z.xyz), cross(z.xyz, x.xyz), cross(x.xyz, y.xyz) };
    float3x3 linear = transpose(cofactors) / dot(x.xyz, cofactors[0]);
    return of(linear, -mul(linear, translation()));
  }

  float3x3 linear() { return { x.xyz, y.xyz, z.xyz }; }
  float3 translation() { return { x.w, y.w, z.w }; }
  float3 apply_point(float3 p) {
    return { plane_distance(x, p), plane_distance(y, p), plane_distance(z, p) };
  }
  float3 apply_vector(float3 v) {
    return { fused_dot(x.xyz, v), fused_dot(y.xyz, v), fused_dot(z.xyz, v) };
  }
  float3 apply_transpose(float3 v) { return fma(v.xxx, x.xyz, fma(v.yyy, y.xyz, v.z * z.xyz)); }
  // The transpose takes a normal the other way.
  float3 apply_inverse_normal(float3 n) { return apply_transpose(n); }
}

// An axis-aligned box, which starts empty.
struct Bounds {
  float3 lower = float3(kInfinity);
  float3 upper = float3(-kInfinity);

  bool is_empty() { return !(lower.x <= upper.x); }
  float3 centre() { return (lower + upper) / 2; }
  float3 half_extents() { return (upper - lower) / 2; }
  [mutating]
  void extend(Bounds other) {
    lower = min(lower, other.lower);
    upper = max(upper, other.upper);
  }
}

// The points centre + [-half_extents, half_extents] * axes, whose rows are orthonormal, unless it
// is only to be projected.
struct OrientedBox {
  float3 centre;
  float3x3 axes;
  float3 half_extents;

  bool is_infinite() { return max_component(half_extents) == kInfinity; }
  float3 corner(int index) {
    return centre + mul((float3((index >> int3(0, 1, 2)) & 1) * 2 - 1) * half_extents, axes);
  }
  // Of the axis-aligned box around it.
  float3 aabb_half_extents() { return mul(half_extents, abs(axes)); }
  // In the frame with this origin, whose axes are these rows.
  OrientedBox in_frame(float3 origin, float3x3 basis) {
    return { mul(basis, centre - origin), mul(axes, transpose(basis)), half_extents };
  }
}
