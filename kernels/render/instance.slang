// The things in a scene. server/render/layout.h has the other side of these layouts.

import mesh;
import pose;

enum Shape : uint { None, Plane, Box, Mesh }

// A shape in its own space, and where that space is.
struct Instance {
  Mesh mesh;
  // The shape's bounds, which are all there is to a plane or a box. A plane's may be infinite.
  float3 centre;
  Shape shape;
  float3 half_extents;
  int body;
  float3 scale;
  int label;
  Pose on_body;
  float3 color;
  uint2 unused;
}

// Finds the nearest point of the instance from `near` to just short of `far`, and moves `far` there.
// `part` says where that is: at which triangle, or at a face across which axis.
bool intersect(StructuredBuffer<Instance> instances, uint index, Ray ray, float near, inout float far,
               inout uint part) {
  Shape shape = instances[index].shape;
  if (shape == Shape.Mesh) return instances[index].mesh.intersect(ray, near, far, part);

  float3 half_extents = instances[index].half_extents;
  float t;
  uint axis = 2;
  if (shape == Shape.Plane) {
    t = -ray.origin.z / ray.direction.z;
    if (any(abs(ray.origin.xy + t * ray.direction.xy) > half_extents.xy)) return false;
  } else {
    float3 inverse = inverse_of(ray.direction);
    float3 reach = select(inverse < 0, -half_extents, half_extents);
    float3 first = (-reach - ray.origin) * inverse;
    float3 last = (reach - ray.origin) * inverse;
    float entry = max(first.x, max(first.y, first.z));
    float exit = min(last.x, min(last.y, last.z));
    if (!(entry <= exit)) return false;
    t = entry >= near ? entry : exit;
    float3 faces = entry >= near ? first : last;
    axis = t == faces.x ? 0 : t == faces.y ? 1 : 2;
  }
  if (!(t >= near && t < far)) return false;
  far = t;
  part = axis;
  return true;
}

// In the instance's own space; of any length, and to either side.
float3 normal_of(Instance instance, uint part) {
  if (instance.shape == Shape.Mesh) return instance.mesh.normal_of(part);
  return float3(uint3(0, 1, 2) == part);
}
