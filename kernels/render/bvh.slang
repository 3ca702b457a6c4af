// Traversal of a bounding volume hierarchy (BVH), and the test of a ray against a triangle.

__exported import bvh_node;
import scene;
import wave;

// Widens a box's interval by its rounding, so that no box is missed whose triangles would be hit:
// Ize, "Robust BVH Ray Traversal" (2013).
static const float kSlabSlack = 1 + 1.0 / (1 << 20);

// The largest and smallest of four distances, where all that are negative count alike. Such floats
// sort as their bits do, and recent GPUs compare three integers at once.
float max_t(float4 t) {
  return asfloat(max(max(max(asint(t.x), asint(t.y)), asint(t.z)), asint(t.w)));
}
float min_t(float4 t) {
  return asfloat(min(min(min(asint(t.x), asint(t.y)), asint(t.z)), asint(t.w)));
}

// Picks four of the eight bytes of `low` and `high`, by a digit of `selector` for each.
#ifdef KILN_CUDA
uint permute_bytes(uint low, uint high, uint selector) {
  __intrinsic_asm "__byte_perm($0, $1, $2)";
}
#else
[ForceInline]
uint permute_bytes(uint low, uint high, uint selector) {
  uint result = 0;
  [ForceUnroll]
  for (uint i = 0; i < 4; ++i) {
    uint byte = selector >> 4 * i & 7;
    result |= ((byte < 4 ? low : high) >> 8 * (byte % 4) & 0xff) << 8 * i;
  }
  return result;
}
#endif

// Where a ray enters each of a node's children, if it does.
struct ChildHits {
  uint4 entries;  // The bits of floats that are not negative.
  bool4 hits;

  // The slab test. A plane's t is `start` and its byte times `step`.
  [ForceInline]
  static ChildHits of(uint3 near, uint3 far, float3 start, float3 step, float t_min, float t_max) {
    // A byte in the middle of this float adds itself to it, which is quicker than converting it.
    static const float kBias = 32768;
    start = fma(float3(-kBias), step, start);
    ChildHits all;
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i) {
      float3 t_near, t_far;
      [ForceUnroll]
      for (uint axis = 0; axis < 3; ++axis) {
        t_near[axis] = asfloat(permute_bytes(asuint(kBias), near[axis], 0x3040 + 16 * i));
        t_far[axis] = asfloat(permute_bytes(asuint(kBias), far[axis], 0x3040 + 16 * i));
      }
      float entry = max_t(float4(fma(t_near, step, start), t_min));
      all.entries[i] = asuint(entry);
      all.hits[i] = entry <= min_t(float4(fma(t_far, step, start), t_max)) * kSlabSlack;
    }
    return all;
  }
}

// It is no part of BvhWalk, since a struct that holds an array cannot be kept in registers.
struct BvhStack {
  // With room for the null at its bottom, and for all that `push_hits` writes.
  BvhReference entries[kBvhStackSize + 1 + kBvhWidth];

  // ChildHits.of and the sorting of its hits, with a CPU's vector instructions, which Slang cannot
  // name. It puts the children that are hit above `top`, the nearest last, and gives their number.
  [mutating]
  int push_hits(int top, uint3 near, uint3 far, float3 start, float3 step, float t_min, float t_max,
                float slack, uint2 first_and_children) {
#ifdef KILN_SOFTWARE_WAVES
    __requirePrelude(R"(
      __device__ __forceinline__ int kiln_push_hits(
          void* above, uint3 near, uint3 far, float3 start, float3 step, float t_min, float t_max,
          float slack, int first_child, int children) {
        using Floats = float __attribute__((vector_size(16)));
        using Ints = int __attribute__((vector_size(16)));
        const auto max = [](Ints a, Ints b) { return a > b ? a : b; };
        const auto min = [](Ints a, Ints b) { return a < b ? a : b; };
        const auto bytes_of = [](int word) { return (Ints{} + word) >> Ints{0, 8, 16, 24} & 0xff; };
        const auto t_of = [&](int planes, float start, float step) {
          return Ints(__builtin_convertvector(bytes_of(planes), Floats) * step + start);
        };
        const Ints entry = max(max(t_of(near.x, start.x, step.x), t_of(near.y, start.y, step.y)),
                               max(t_of(near.z, start.z, step.z), Ints(t_min - Floats{})));
        const Ints exit = min(min(t_of(far.x, start.x, step.x), t_of(far.y, start.y, step.y)),
                              min(t_of(far.z, start.z, step.z), Ints(t_max - Floats{})));
        const Ints exists = bytes_of(children) > Ints{-1, 0, 0, 0};
        const Ints hits = (Floats(entry) <= Floats(exit) * slack) & exists;
        // A sorting network, from far to near. A miss is -1, and so comes last.
        Ints keys = (entry & ~0xff) | bytes_of(children) | ~hits;
        const auto exchange = [&](Ints partners, Ints takes_max) {
          keys = takes_max != 0 ? max(keys, partners) : min(keys, partners);
        };
        exchange(__builtin_shufflevector(keys, keys, 1, 0, 3, 2), Ints{1, 0, 1, 0});
        exchange(__builtin_shufflevector(keys, keys, 2, 3, 0, 1), Ints{1, 1, 0, 0});
        exchange(__builtin_shufflevector(keys, keys, 0, 2, 1, 3), Ints{1, 1, 0, 0});
        keys = (keys & 0xff) + first_child;
        __builtin_memcpy(above, &keys, sizeof keys);
        return -(hits[0] + hits[1] + hits[2] + hits[3]);
      })");
    __intrinsic_asm
        "kiln_push_hits((unsigned*)$0 + $1 + 1, $2, $3, $4, $5, $6, $7, $8, $9.x, $9.y)";
#else
    return 0;
#endif
  }
}

// A ray on its way through a BVH.
struct BvhWalk {
  float3 inverse_direction = float3(0);
  float3 t_origin = float3(0);  // Where it crosses the planes x, y, z = 0.
  float t_min = 0;
  float t_max = 0;
  // Null before it starts, and once it is done.
  BvhReference current = BvhReference.null();
  int top = 0;

  static BvhWalk of(Ray ray) {
    float3 inverse = safe_reciprocal(ray.direction);
    return { inverse, rounded_product(-ray.origin, inverse), ray.t_min, ray.t_max };
  }

  // Most rays that come near an instance miss its bounds, and this is all that they then cost.
  bool enters(StructuredBuffer<float4> bvh, uint first_record) {
    Bounds bounds = bvh_bounds(bvh, first_record);
    bool3 falls = inverse_direction < 0;
    float3 t_near = fma(select(falls, bounds.upper, bounds.lower), inverse_direction, t_origin);
    float3 t_far = fma(select(falls, bounds.lower, bounds.upper), inverse_direction, t_origin);
    return max_t(float4(t_near, t_min)) <= min_t(float4(t_far, t_max)) * kSlabSlack;
  }

  [mutating]
  void start(uint first_record, inout BvhStack stack) {
    current = BvhReference.root(first_record);
    stack.entries[0] = BvhReference.null();
    top = 0;
  }
  [mutating]
  void stop() { current = BvhReference.null(); }

  // Goes on to a child of the current node, and puts off the others that the ray enters. They come
  // from near to far if `is_ordered`, and else the largest first.
  [ForceInline]
  [mutating]
  void visit_node(StructuredBuffer<float4> bvh, bool is_ordered, inout BvhStack stack) {
    BvhNode node = BvhNode.load(bvh, current.record());
    bool3 falls = inverse_direction < 0;
    uint3 near = select(falls, node.upper_planes(), node.lower_planes());
    uint3 far = select(falls, node.lower_planes(), node.upper_planes());
    float3 start = fma(node.origin.xyz, inverse_direction, t_origin);
    float3 step = node.cell_size() * inverse_direction;
    if (!kUseWaves) {
      top += stack.push_hits(top, near, far, start, step, t_min, t_max, kSlabSlack,
                             uint2(node.first_child, node.children));
      current = stack.entries[top--];
      return;
    }
    // It is fetched beside the node, since it has often left the cache.
    BvhReference put_off = stack.entries[top];
    var children = ChildHits.of(near, far, start, step, t_min, t_max);
    [ForceUnroll]
    for (uint i = 1; i < kBvhWidth; ++i) children.hits[i] &= node.has_child(i);
    if (is_ordered) {
      go_to_nearest(node, children, put_off, stack);
    } else {
      go_to_first(node, children.hits, put_off, stack);
    }
  }

  // Goes on from the current leaf's first item.
  [ForceInline]
  [mutating]
  void pass_item(inout BvhStack stack) {
    current = current.items() > 1 ? current.without_first() : stack.entries[top--];
  }

  // To the top of the stack.
  [mutating]
  void go_back(BvhReference put_off) {
    current = put_off;
    --top;
  }

  [ForceInline]
  [mutating]
  void go_to_nearest(BvhNode node, ChildHits children, BvhReference put_off, inout BvhStack stack) {
    // An entry's last byte makes way for the child's, so that one number is all there is to sort.
    uint4 keys;
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i)
      keys[i] =
          children.hits[i] ? permute_bytes(children.entries[i], node.children, 0x3214 + i) : ~0u;
    keys = uint4(min(keys.xz, keys.yw), max(keys.xz, keys.yw));
    keys = uint4(min(keys.xz, keys.yw), max(keys.xz, keys.yw));
    keys.yz = uint2(min(keys.y, keys.z), max(keys.y, keys.z));
    [ForceUnroll]
    for (uint i = kBvhWidth - 1; i > 0; --i) {
      if (keys[i] != ~0u) stack.entries[++top] = { node.first_child + (keys[i] & 0xff) };
    }
    current = { node.first_child + (keys.x & 0xff) };
    if (keys.x == ~0u) go_back(put_off);
  }

  [ForceInline]
  [mutating]
  void go_to_first(BvhNode node, bool4 hits, BvhReference put_off, inout BvhStack stack) {
    if (hits.w & (hits.x | hits.y | hits.z)) stack.entries[++top] = node.child(3);
    if (hits.z & (hits.x | hits.y)) stack.entries[++top] = node.child(2);
    if (hits.y & hits.x) stack.entries[++top] = node.child(1);
    current = node.child(hits.x ? 0 : hits.y ? 1 : hits.z ? 2 : 3);
    if (!(hits.x | hits.y | hits.z | hits.w)) go_back(put_off);
  }
}

// A ray, sheared onto its longest axis, for the test of Woop, Benthin and Wald, "Watertight
// Ray/Triangle Intersection" (2013). A triangle's words are its axes, so loading them in another
// order permutes those.
struct ShearedRay {
  uint axes = 0;  // A byte for each.
  // Each sheared coordinate is the longest axis's times `slopes`, and `offsets`; and for the first
  // two, their own. The last is t.
  float3 slopes = float3(0);
  float3 offsets = float3(0);

  static ShearedRay of(Ray ray, float3 inverse_direction) {
    float3 size = abs(ray.direction);
    bool is_x = size.x > max(size.y, size.z), is_y = !is_x & (size.y > size.z);
    float3 origin = select(is_x, ray.origin.yzx, select(is_y, ray.origin.zxy, ray.origin));
    float2 across =
        select(is_x, ray.direction.yz, select(is_y, ray.direction.zx, ray.direction.xy));
    float inverse =
        select(is_x, inverse_direction.x, select(is_y, inverse_direction.y, inverse_direction.z));
    uint axes = select(is_x, 0x000201u, select(is_y, 0x010002u, 0x020100u));
    float3 slopes = float3(-across * inverse, inverse);
    float3 offsets = -fma(slopes, float3(origin.z), float3(origin.xy, 0));
    // So that a triangle's front is always anticlockwise.
    if (inverse > 0) return { permute_bytes(axes, 0, 0x3201), slopes.yxz, offsets.yxz };
    return { axes, slopes, offsets };
  }

  // Tests the first triangle of the walk's leaf, and goes on from it. A hit ends the walk's ray
  // there, and sets `triangle`.
  [ForceInline]
  bool visit_triangle(StructuredBuffer<float4> bvh, bool cull, inout BvhWalk walk,
                      inout BvhStack stack, inout uint triangle) {
    uint word = walk.current.record() * kRecordWords;
    float4 along = bvh[word + (axes >> 16)];
    float3 x = bvh[word + (axes & 0xff)].xyz + fma(along.xyz, float3(slopes.x), float3(offsets.x));
    float3 y =
        bvh[word + (axes >> 8 & 0xff)].xyz + fma(along.xyz, float3(slopes.y), float3(offsets.y));
    walk.pass_item(stack);
    // The edge functions are left - right, but their signs are found by comparing, so that an
    // edge's two triangles cannot both be missed.
    float3 left = rounded_product(x.yzx, y.zxy), right = rounded_product(y.yzx, x.zxy);
    bool front = (left.x >= right.x) & (left.y >= right.y) & (left.z >= right.z);
    bool back = (left.x <= right.x) & (left.y <= right.y) & (left.z <= right.z);
    if ((front == back) | (cull & back)) return false;  // Both hold if it is seen edge on.
    float3 edges = abs(left - right);
    float t = fused_dot(edges, fma(along.xyz, float3(slopes.z), float3(offsets.z))) /
              (edges.x + edges.y + edges.z);
    if (!((t >= walk.t_min) & (t < walk.t_max))) return false;
    walk.t_max = t;
    triangle = asuint(along.w);
    return true;
  }
}

// All walks of a mesh that end before they return share this. A GPU's compiler would keep one for
// each inlined call, and its driver keeps the largest stack of any kernel for every thread that the
// GPU could run.
static BvhStack triangle_stack;

// Finds the closest triangle, or with `any_hit` some triangle, and ends the ray there. See
// BvhWalk.visit_node for `is_ordered`, which changes only the time that it takes.
[ForceInline]
bool intersect_bvh(StructuredBuffer<float4> bvh, uint first_record, inout Ray ray, bool cull,
                   bool is_ordered, bool any_hit, inout uint triangle) {
  var walk = BvhWalk.of(ray);
  if (!walk.enters(bvh, first_record)) return false;
  let sheared = ShearedRay.of(ray, walk.inverse_direction);
  walk.start(first_record, triangle_stack);
  bool found = false;
  // All lanes go down to a leaf before any tests triangles: the while-while loop of Aila and Laine,
  // "Understanding the Efficiency of Ray Traversal on GPUs" (2009).
  while (!walk.current.is_null()) {
    while (walk.current.is_node()) walk.visit_node(bvh, is_ordered, triangle_stack);
    while (walk.current.is_leaf()) {
      found |= sheared.visit_triangle(bvh, cull, walk, triangle_stack, triangle);
      if (any_hit & found) walk.stop();
    }
  }
  ray.t_max = walk.t_max;
  return found;
}
