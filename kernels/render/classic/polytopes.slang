// MuJoCo draws a round shape as a convex polytope within it, of slices around Z and of rings along
// it. A ray meets that here, with no mesh.

import shapes;
import state;

enum Part : uint { Hemisphere, Tube, Disc, Cone }

// A flat face of a polytope, which is a hit's `face` too.
struct PolytopeFace {
  uint bits;

  static PolytopeFace of(Part part, float sign, uint slice, uint ring) {
    return { slice | ring << 12 | uint(part) << 24 | uint(sign < 0) << 26 };
  }
  uint slice() { return bits & 0xfff; }
  // Of a hemisphere, from its rim.
  uint ring() { return bits >> 12 & 0xfff; }
  Part part() { return Part(bits >> 24 & 3); }
  // Which end of the axis a hemisphere or a disc is at.
  float sign() { return bits >> 26 != 0 ? -1 : 1; }
}

// From 0 to 2 pi, within 2e-5: equation 4.4.47 of Abramowitz and Stegun. A CPU's `atan2` is slow.
float angle_of(float2 p) {
  float2 size = abs(p);
  float x = min(size.x, size.y) / max(max(size.x, size.y), 1e-30), s = x * x;
  float angle =
      x * (0.999866 + s * (-0.3302995 + s * (0.180141 + s * (-0.085133 + s * 0.0208351))));
  if (size.y > size.x) angle = kPi / 2 - angle;
  if (p.x < 0) angle = kPi - angle;
  return p.y < 0 ? 2 * kPi - angle : angle;
}

// One of `count` equal sectors of an angle, which a regular polygon has a side across.
struct Sector {
  uint index;
  // That side has the points p with dot(normal, p) = 1, if the polygon's corners are at radius 1.
  float2 normal;

  static Sector at(uint index, uint count, float whole) {
    float width = whole / count, middle = (index + 0.5) * width;
    return { index, float2(cos(middle), sin(middle)) / cos(width / 2) };
  }
  static Sector toward(float2 p, uint count, float whole) {
    return at(min(uint(max(angle_of(p) * (count / whole), 0)), count - 1), count, whole);
  }
}

struct Polytope {
  ClassicShape shape;
  float half_length;  // Of a capsule, without its caps. A sphere's is 0.
  uint slices;
  uint rings;  // Of a hemisphere.

  // The plane of the face in the direction of `p`. The polytope lies where plane_distance <= 0.
  float4 supporting_plane(float3 p, out PolytopeFace face) {
    Sector slice = Sector.toward(p.xy, slices, 2 * kPi);
    float radius = dot(slice.normal, p.xy), sign = p.z < 0 ? -1 : 1;
    if (shape == ClassicShape.Cone) {
      bool is_base = -1 - p.z > radius - (1 - p.z) / 2;
      face = PolytopeFace.of(is_base ? Part.Disc : Part.Cone, is_base ? -1 : 1, slice.index, 0);
      return is_base ? float4(0, 0, -1, -1) : float4(slice.normal, 0.5, -0.5);
    }
    if (shape == ClassicShape.Cylinder && abs(p.z) > radius) {
      face = PolytopeFace.of(Part.Disc, sign, slice.index, 0);
      return float4(0, 0, sign, -1);
    }
    if (shape == ClassicShape.Cylinder || abs(p.z) < half_length) {
      face = PolytopeFace.of(Part.Tube, 1, slice.index, 0);
      return float4(slice.normal, 0, -1);
    }
    Sector ring = Sector.toward(float2(radius, abs(p.z) - half_length), rings, kPi / 2);
    face = PolytopeFace.of(Part.Hemisphere, sign, slice.index, ring.index);
    return float4(slice.normal * ring.normal.x, sign * ring.normal.y,
                  -1 - half_length * ring.normal.y);
  }

  // As IShape.intersect. From the exact shape's surface, it moves to each plane that it is outside
  // of, until there is none: Kelley's cutting planes, along a line.
  float intersect(Ray ray, float side, out uint hit_face) {
    static const int kMaxCuts = 16;
    static const float kTolerance = 1e-5;
    float t = shape_intersection(Shape(uint(shape)), ray, side, float2(half_length), hit_face);
    if (!isfinite(t)) return kInfinity;
    float3 p = ray.at(t);
    float step = 0;
    [loop]
    for (int cut = 0; cut < kMaxCuts; ++cut) {
      PolytopeFace face;
      float4 plane = supporting_plane(p + step * ray.direction, face);
      float outside = plane_distance(plane, p + step * ray.direction);
      if (cut != 0 && face.bits == hit_face) break;
      hit_face = face.bits;
      if (outside <= kTolerance) break;
      float approach = dot(plane.xyz, ray.direction);
      if (!(approach * side > 0)) return kInfinity;
      step -= outside / approach;
    }
    return t + step;
  }
}

extension Item {
  [ForceInline]
  Polytope polytope(ClassicSettings settings) {
    return { shape, shape == ClassicShape.Capsule ? parameters.x : 0, settings.slices,
             settings.stacks / 2 };
  }
}
