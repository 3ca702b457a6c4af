// Picks the instances of the fixed tree that are nearest to a sensor and in its sight. They get
// slots, whose footprints cost a ray far less than the tree does. Only a ray that goes past them
// needs that.
//
// A wave opens the tree level by level, and of what it finds keeps only as much as there are slots.
// So it takes no longer however many instances are in sight.

import bvh_node;
import scene;
import view;
import wave;

static const uint kChildrenPerLane = kNearSlots * kBvhWidth / kLanes;

struct Subtree {
  BvhReference reference;
  // From the sensor to its box, or infinite if it is out of sight.
  float distance = kInfinity;
}

groupshared Subtree frontier[kNearSlots];

// A leaf stands for its own first child.
[ForceInline]
Subtree child_of(Subtree parent, uint index, StructuredBuffer<float4> bvh, View view) {
  if (!parent.reference.is_node()) return index == 0 ? parent : Subtree(BvhReference.null());
  BvhNode node = BvhNode.load(bvh, parent.reference.record());
  if (!node.has_child(index)) return { BvhReference.null() };
  Bounds box = node.box_of(index);
  float3 offset = box.centre() - view.body_position - view.mount_offset;
  if (view.culls(offset, box.half_extents())) return { BvhReference.null() };
  return { node.child(index), length(max(abs(offset) - box.half_extents(), 0)) };
}

uint count_nearer(Subtree children[kChildrenPerLane], float distance) {
  uint count = 0;
  [ForceUnroll]
  for (uint i = 0; i < kChildrenPerLane; ++i) count += uint(children[i].distance < distance);
  return wave_sum(count);
}

// The greatest distance, to a percent, that has no more children before it than there are slots.
float fitting_distance(Subtree children[kChildrenPerLane]) {
  uint bits = 0;
  for (uint bit = 1 << 30; bit >= 1 << 16; bit /= 2) {
    float distance = asfloat(bits | bit);
    if (distance < kInfinity && count_nearer(children, distance) <= kNearSlots) bits |= bit;
  }
  return asfloat(bits);
}

// A wave for each world.
[shader("compute")]
[numthreads(1, kLanes, 1)]
void cull(uint3 id: SV_DispatchThreadID, StructuredBuffer<float4> fixed_bvh,
          RWStructuredBuffer<View> views, RWStructuredBuffer<uint> near_instances) {
  uint world = id.x, lane = id.y;
  View view = views[world];
  if (view.status != ViewStatus.Valid) return;
  frontier[lane] = { BvhReference.root(0), 0 };
  uint count = bvh_bounds(fixed_bvh, 0).is_empty() ? 0 : 1;
  float tree_distance = kInfinity;
  for (bool has_node = count != 0; has_node;) {
    sync_wave();
    Subtree children[kChildrenPerLane];
    [ForceUnroll]
    for (uint i = 0; i < kChildrenPerLane; ++i) {
      uint parent = (i * kLanes + lane) / kBvhWidth;
      children[i] = parent < count ? child_of(frontier[parent], lane % kBvhWidth, fixed_bvh, view)
                                   : Subtree(BvhReference.null());
    }
    sync_wave();
    if (count_nearer(children, tree_distance) > kNearSlots)
      tree_distance = fitting_distance(children);
    count = 0;
    has_node = false;
    [ForceUnroll]
    for (uint i = 0; i < kChildrenPerLane; ++i) {
      bool is_kept = children[i].distance < tree_distance;
      uint kept = ballot(is_kept);
      if (is_kept) frontier[count + rank_in(kept, lane)] = children[i];
      count += countbits(kept);
      has_node |= is_kept & children[i].reference.is_node();
    }
    has_node = any_lane(has_node);
  }
  sync_wave();
  for (uint i = lane; i < kNearSlots; i += kLanes) {
    near_instances[world * kNearSlots + i] =
        i < count ? leaf_index(fixed_bvh, frontier[i].reference) : kNoIndex;
  }
  if (lane == 0) views[world].tree_distance = tree_distance;
}
