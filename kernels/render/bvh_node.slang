// Reading and writing the records of a bounding volume hierarchy (BVH), which layout.slang
// describes.

import scene;

// To a node, or to what is left of a leaf.
struct BvhReference {
  static const uint kCountMask = (1 << kCountBits) - 1;
  uint bits;

  // No leaf has so many items.
  static BvhReference null() { return { kCountMask }; }
  static BvhReference root(uint first_record) { return { (first_record + 1) << kCountBits }; }
  bool is_null() { return bits == kCountMask; }
  bool is_node() { return items() == 0; }
  bool is_leaf() { return !is_node() & !is_null(); }
  uint record() { return bits >> kCountBits; }
  uint items() { return bits & kCountMask; }
  // Of a leaf that has several items.
  BvhReference without_first() { return { bits + kCountMask }; }
}

size_t first_word(uint record) { return size_t(record) * kRecordWords; }

Bounds bvh_bounds(StructuredBuffer<float4> bvh, uint first_record) {
  return { bvh[first_word(first_record)].xyz, bvh[first_word(first_record) + 1].xyz };
}

void store_bvh_bounds(RWStructuredBuffer<float4> bvh, uint first_record, Bounds bounds) {
  bvh[first_word(first_record)] = float4(bounds.lower, 0);
  bvh[first_word(first_record) + 1] = float4(bounds.upper, 0);
}

// In a BVH over instances, a leaf is one record, which starts with a number for the instance.
uint leaf_index(StructuredBuffer<float4> bvh, BvhReference leaf) {
  return asuint(bvh[first_word(leaf.record())].x);
}

// Of one of several such BVHs in an array, each for `capacity` instances.
uint first_tree_record(uint tree, uint capacity) { return tree * (2 * capacity + 2); }

// So that rounding never hides a hit.
Bounds padded(Bounds bounds) {
  if (bounds.is_empty()) return bounds;
  float padding = kPadding * max_component(max(abs(bounds.lower), abs(bounds.upper)));
  return { bounds.lower - padding, bounds.upper + padding };
}

extension BvhNode {
  static BvhNode of(float4 first, float4 second, float4 third) {
    return { first,           asuint(second.xy), asuint(second.zw), asuint(third.xy),
             asuint(third.z), asuint(third.w) };
  }
  static BvhNode load(StructuredBuffer<float4> bvh, uint record) {
    size_t word = first_word(record);
    return of(bvh[word], bvh[word + 1], bvh[word + 2]);
  }
  static BvhNode load(RWStructuredBuffer<float4> bvh, uint record) {
    size_t word = first_word(record);
    return of(bvh[word], bvh[word + 1], bvh[word + 2]);
  }
  void store(RWStructuredBuffer<float4> bvh, uint record) {
    size_t word = first_word(record);
    bvh[word] = origin;
    bvh[word + 1] = asfloat(uint4(x, y));
    bvh[word + 2] = asfloat(uint4(z, first_child, children));
  }

  float3 cell_size() { return abs(asfloat(asuint(origin.w) << uint3(0, 1, 2) * kCellSizeBits)); }
  uint3 lower_planes() { return { x.x, y.x, z.x }; }
  uint3 upper_planes() { return { x.y, y.y, z.y }; }

  bool has_child(uint i) { return i == 0 || (i < kBvhWidth && children >= 1u << 8 * i); }
  BvhReference child(uint i) { return { first_child + (children >> 8 * i & 0xff) }; }
  // It may be empty.
  Bounds box_of(uint i) {
    float3 lower = float3(lower_planes() >> 8 * i & 0xff),
           upper = float3(upper_planes() >> 8 * i & 0xff);
    if (lower.x > upper.x) return {};
    return { fma(lower, cell_size(), origin.xyz), fma(upper, cell_size(), origin.xyz) };
  }
  Bounds bounds() {
    Bounds all = {};
    for (uint i = 0; has_child(i); ++i) all.extend(box_of(i));
    return all;
  }

  // Gives its children these boxes, and returns the box around them. The host's PackBvh does the
  // same.
  [mutating]
  Bounds fit(Bounds boxes[kBvhWidth]) {
    static const uint kDroppedBits = 31 - kCellSizeBits;
    Bounds all = {};
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i) all.extend(boxes[i]);
    Bounds grid = all.is_empty() ? Bounds(float3(0), float3(0)) : all;
    uint3 least = asuint(max((grid.upper - grid.lower) / kGridCells, kMinCellSize));
    uint3 sizes = (least + (1 << kDroppedBits) - 1) >> kDroppedBits << kDroppedBits;
    origin.w = asfloat(sizes.x | sizes.y >> kCellSizeBits | sizes.z >> 2 * kCellSizeBits);
    origin.xyz = grid.lower - 2 * kCellSlack * cell_size();
    uint3 lower = uint3(0), upper = uint3(0);
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i) {
      if (boxes[i].is_empty()) {
        lower |= 0xffu << 8 * i;
        continue;
      }
      lower |= uint3(max((boxes[i].lower - origin.xyz) / cell_size() - kCellSlack, 0)) << 8 * i;
      upper |= uint3(ceil((boxes[i].upper - origin.xyz) / cell_size() + kCellSlack)) << 8 * i;
    }
    x = uint2(lower.x, upper.x);
    y = uint2(lower.y, upper.y);
    z = uint2(lower.z, upper.z);
    return all;
  }
}
