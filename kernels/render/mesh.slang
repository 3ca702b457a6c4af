// Rays against a mesh's tree. server/render/tree.h has the other side of these layouts.

// Two children, each a box as its centre and half extents. The fourth words of `first_centre` and
// `second_centre` hold the children's references.
struct Node {
  float4 first_centre;
  float4 first_half;
  float4 second_centre;
  float4 second_half;
}

// The fourth words are unused: they let each corner be one load.
struct Triangle {
  float4 a;
  float4 b;
  float4 c;
}

// A reference is a node's index; or this bit, then a leaf's first triangle, then two bits for how
// many more it has.
static const uint kLeafBit = 1u << 31;
static const uint kNoReference = ~0u;
static const int kMaxTreeDepth = 48;

// Covers the rounding of distances, so that no box is missed whose triangles would be hit.
static const float kDistanceSlack = 1 + 1.0 / (1 << 20);

// The points origin + t * direction. The direction need not have length 1.
struct Ray {
  float3 origin;
  float3 direction;
}

// 1 / direction, and finite.
float3 inverse_of(float3 direction) {
  float least = 1e-20 * max(abs(direction.x), max(abs(direction.y), abs(direction.z)));
  return 1 / select(abs(direction) < least, float3(least), direction);
}

// Spelled out, so that a corner gets the very same value in every triangle that has it.
float evaluate(float4 plane, float3 point) {
  return fma(plane.x, point.x, fma(plane.y, point.y, fma(plane.z, point.z, plane.w)));
}

// A ray, made ready for many boxes and triangles.
struct PreparedRay {
  float3 inverse;
  float3 offset;
  // A shear that takes the ray to the Z axis, after Woop, Benthin and Wald, "Watertight Ray/Triangle
  // Intersection" (2013). Three planes stand in for their permutation of the axes.
  float4 sheared_x;
  float4 sheared_y;
  float4 distance;

  __init(Ray ray) {
    inverse = inverse_of(ray.direction);
    offset = -ray.origin * inverse;
    float3 size = abs(ray.direction);
    float3 major = size.x > max(size.y, size.z) ? float3(1, 0, 0)
                   : size.y > size.z            ? float3(0, 1, 0)
                                                : float3(0, 0, 1);
    float3 z = major * inverse;
    float3 x = major.zxy - dot(major.zxy, ray.direction) * z;
    float3 y = major.yzx - dot(major.yzx, ray.direction) * z;
    sheared_x = float4(x, -dot(x, ray.origin));
    sheared_y = float4(y, -dot(y, ray.origin));
    distance = float4(z, -dot(z, ray.origin));
  }

  // Whether it is inside the box anywhere from `near` to `far`, and from where on.
  bool enters(float3 centre, float3 half_extents, float near, float far, out float entry) {
    float3 middle = fma(centre, inverse, offset);
    float3 first = fma(half_extents, -abs(inverse), middle);
    float3 last = fma(half_extents, abs(inverse), middle);
    entry = max(max(first.x, first.y), max(first.z, near));
    return entry <= min(min(last.x, last.y), min(last.z, far)) * kDistanceSlack;
  }

  // The distance to the triangle, from either side; NaN or negative if it is missed.
  float distance_to(Triangle triangle) {
    float3 a = triangle.a.xyz, b = triangle.b.xyz, c = triangle.c.xyz;
    float3 x = float3(evaluate(sheared_x, a), evaluate(sheared_x, b), evaluate(sheared_x, c));
    float3 y = float3(evaluate(sheared_y, a), evaluate(sheared_y, b), evaluate(sheared_y, c));
    // Each edge's side is found by comparing two products. Their difference could be fused into one
    // operation, and then the edge's two triangles could both put the ray outside.
    float3 left = x.yzx * y.zxy;
    float3 right = y.yzx * x.zxy;
    bool none_below = (left.x >= right.x) & (left.y >= right.y) & (left.z >= right.z);
    bool none_above = (left.x <= right.x) & (left.y <= right.y) & (left.z <= right.z);
    if (none_below == none_above) return -1;  // Both hold if the triangle is seen edge on.
    float3 weights = abs(left - right);
    float3 z = float3(evaluate(distance, a), evaluate(distance, b), evaluate(distance, c));
    return dot(weights, z) / (weights.x + weights.y + weights.z);
  }
}

struct Mesh {
  StructuredBuffer<Node> nodes;
  StructuredBuffer<Triangle> triangles;

  // Finds the nearest triangle from `near` to just short of `far`, and moves `far` there.
  bool intersect(Ray ray, float near, inout float far, inout uint hit_triangle) {
    let prepared = PreparedRay(ray);
    uint stack[kMaxTreeDepth + 1];
    stack[0] = kNoReference;
    int top = 0;
    uint reference = 0;
    bool found = false;
    // All lanes of a wave go down to a leaf before any tests triangles, so they do like work together.
    while (reference != kNoReference) {
      while (reference < kLeafBit) {
        Node node = nodes[reference];
        uint first = asuint(node.first_centre.w), second = asuint(node.second_centre.w);
        float first_entry, second_entry;
        bool in_first =
            prepared.enters(node.first_centre.xyz, node.first_half.xyz, near, far, first_entry);
        bool in_second =
            prepared.enters(node.second_centre.xyz, node.second_half.xyz, near, far, second_entry);
        bool second_next = in_second & (!in_first | (second_entry < first_entry));
        reference = second_next ? second : first;
        if (in_first & in_second) stack[++top] = second_next ? first : second;
        if (!in_first & !in_second) reference = stack[top--];
      }
      if (reference == kNoReference) break;
      uint index = (reference & ~kLeafBit) >> 2;
      uint last = index + (reference & 3);
      do {
        float t = prepared.distance_to(triangles[index]);
        if ((t >= near) & (t < far)) {
          far = t;
          hit_triangle = index;
          found = true;
        }
      } while (index++ != last);
      reference = stack[top--];
    }
    return found;
  }

  // Of any length, and to either side.
  float3 normal_of(uint index) {
    Triangle triangle = triangles[index];
    return cross(triangle.b.xyz - triangle.a.xyz, triangle.c.xyz - triangle.a.xyz);
  }
}
