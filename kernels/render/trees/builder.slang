// One group builds a BVH over boxes, each of which is a leaf. It sorts them along a Morton curve,
// and splits them at their keys' highest bits: Lauterbach et al., "Fast BVH Construction on GPUs"
// (2009).

import bvh_node;
import scene;

// Each level may put off all children but one.
static const uint kMaxLevels = kBvhStackSize / (kBvhWidth - 1);

groupshared uint item_count;
groupshared uint record_count;
// Of the boxes' centres, as to_ordered has them.
groupshared uint lowest_centre[3];
groupshared uint highest_centre[3];
// The first record of each level, and then where the last ends.
groupshared uint level_starts[kMaxLevels + 2];

struct TreeItem {
  uint64_t key;
  uint index;

  bool precedes(TreeItem other) { return key != other.key ? key < other.key : index < other.index; }
}

// `centre` and `size` are in units of the cube around all centres. Before each two levels of the
// curve, a bit says that the box is larger than their cell. So a floor is parted from what stands
// on it near the root, and does not widen all the nodes down to their level.
uint64_t morton_key(float3 centre, float size) {
  static const uint kBits = 18;
  uint3 cell = min(uint3(saturate(centre) * (1 << kBits)), (1 << kBits) - 1);
  uint64_t key = 0;
  for (uint level = 0; level < kBits; ++level) {
    if (level % 2 == 0) key = key << 1 | uint(size * (1 << level) > 0.5);
    uint3 bits = cell >> (kBits - 1 - level) & 1;
    key = key << 3 | (bits.x << 2 | bits.y << 1 | bits.z);
  }
  return key;
}

// Items that follow each other.
struct Run {
  uint first;
  uint count;
}

// Every method is for the whole group.
struct TreeBuilder<let kThreads : uint> {
  // Each has `capacity` for each tree. An empty box is left out.
  RWStructuredBuffer<Bounds> boxes;
  RWStructuredBuffer<TreeItem> items;
  // Twice as many records, and two more.
  RWStructuredBuffer<float4> bvh;
  uint capacity;
  uint tree;
  uint thread;

  void build() {
    list_items();
    sort_items();
    uint levels = split_levels();
    for (uint level = levels; level > 0; --level) {
      for (uint i = level_starts[level - 1] + thread; i < level_starts[level]; i += kThreads)
        fit_record(i);
      sync();
    }
    if (thread == 0) store_bvh_bounds(bvh, first_record(), bounds_of(first_record() + 1));
  }

  // In Kiln it orders buffers too, within the group.
  static void sync() {
    if (kThreads > 1) GroupMemoryBarrierWithGroupSync();
  }
  uint first_item() { return tree * capacity; }
  uint first_record() { return first_tree_record(tree, capacity); }

  void list_items() {
    if (thread == 0) {
      item_count = 0;
      lowest_centre = { ~0u, ~0u, ~0u };
      highest_centre = { 0, 0, 0 };
    }
    sync();
    Bounds centres = {};
    for (uint i = thread; i < capacity; i += kThreads) {
      Bounds box = boxes[first_item() + i];
      if (box.is_empty()) continue;
      centres.extend(Bounds(box.centre(), box.centre()));
      uint place;
      InterlockedAdd(item_count, 1, place);
      items[first_item() + place].index = i;
    }
    for (uint axis = 0; axis < 3; ++axis) {
      InterlockedMin(lowest_centre[axis], to_ordered(centres.lower[axis]));
      InterlockedMax(highest_centre[axis], to_ordered(centres.upper[axis]));
    }
    sync();
    for (uint axis = 0; axis < 3; ++axis) {
      centres.lower[axis] = from_ordered(lowest_centre[axis]);
      centres.upper[axis] = from_ordered(highest_centre[axis]);
    }
    float scale = 1 / max(max_component(centres.upper - centres.lower), 1e-20);
    for (uint i = first_item() + thread; i < first_item() + item_count; i += kThreads) {
      Bounds box = boxes[first_item() + items[i].index];
      items[i].key = morton_key((box.centre() - centres.lower) * scale,
                                max_component(box.upper - box.lower) * scale);
    }
    sync();
  }

  // Batcher's bitonic sort, in the form whose comparisons all go one way, and so suit any count.
  void sort_items() {
    uint count = item_count;
    for (uint merged = 2; merged / 2 < count; merged *= 2) {
      for (uint apart = merged / 2; apart != 0; apart /= 2) {
        for (uint pair = thread;; pair += kThreads) {
          uint low = 2 * pair - (pair & (apart - 1));
          uint high = low ^ (apart == merged / 2 ? merged - 1 : apart);
          if (low >= count) break;
          if (high >= count) continue;
          TreeItem a = items[first_item() + low], b = items[first_item() + high];
          if (!b.precedes(a)) continue;
          items[first_item() + low] = b;
          items[first_item() + high] = a;
        }
        sync();
      }
    }
  }

  // Until it is split, a node's record holds its run. Returns how many levels have nodes.
  uint split_levels() {
    if (thread == 0) {
      level_starts[0] = first_record() + 1;
      level_starts[1] = record_count = first_record() + 2;
      store_unsplit(level_starts[0], Run(first_item(), item_count));
      if (item_count == 0) store_leaf(level_starts[0], kNoIndex, Bounds());
    }
    sync();
    uint level = 0;
    for (; level < kMaxLevels && level_starts[level] != level_starts[level + 1]; ++level) {
      for (uint i = level_starts[level] + thread; i < level_starts[level + 1]; i += kThreads) {
        if (is_node(i)) split_node(i, kMaxLevels - level);
      }
      sync();
      if (thread == 0) level_starts[level + 2] = record_count;
      sync();
    }
    return level;
  }

  // The rest are for one thread. A leaf's record has its box too, and ends with a word of 0.
  bool is_node(uint record) { return asuint(bvh[first_word(record) + 2].w) != 0; }
  void store_leaf(uint record, uint index, Bounds box) {
    bvh[first_word(record)] = asfloat(uint4(index));
    bvh[first_word(record) + 1] = float4(box.lower, 0);
    bvh[first_word(record) + 2] = float4(box.upper, 0);
  }
  void store_unsplit(uint record, Run run) {
    bvh[first_word(record) + 2] = asfloat(uint4(run.first, run.count, 0, 1));
  }
  Bounds bounds_of(uint record) {
    if (is_node(record)) return BvhNode.load(bvh, record).bounds();
    return { bvh[first_word(record) + 1].xyz, bvh[first_word(record) + 2].xyz };
  }

  uint64_t differing_bits(Run run) {
    return items[run.first].key ^ items[run.first + run.count - 1].key;
  }

  // How many of its items lack the highest bit in which their keys differ.
  uint count_below(Run run) {
    uint64_t first = items[run.first].key, last = items[run.first + run.count - 1].key;
    uint low = 0, high = run.count - 1;
    while (high - low > 1) {
      uint middle = (low + high) / 2;
      uint64_t key = items[run.first + middle].key;
      if ((key ^ first) < (key ^ last)) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return high;
  }

  // Its subtree may have so many `levels` of nodes.
  void split_node(uint record, uint levels) {
    uint2 held = asuint(bvh[first_word(record) + 2].xy);
    Run runs[kBvhWidth] = { Run(held.x, held.y) };
    // Halving is the last resort: for equal keys, and where it alone keeps within the levels.
    bool has_level_to_spare = held.y <= 1u << 2 * (levels - 1);
    uint count = 1;
    for (; count < min(held.y, kBvhWidth); ++count) {
      uint chosen = 0;
      uint64_t widest = 0;
      for (uint i = 0; i < count; ++i) {
        uint64_t bits = has_level_to_spare ? differing_bits(runs[i]) : 0;
        if (bits > widest || (bits == widest && runs[i].count > runs[chosen].count)) {
          chosen = i;
          widest = bits;
        }
      }
      Run whole = runs[chosen];
      runs[chosen].count = widest != 0 ? count_below(whole) : whole.count / 2;
      runs[count] = { whole.first + runs[chosen].count, whole.count - runs[chosen].count };
    }

    uint first;
    InterlockedAdd(record_count, count, first);
    BvhNode node = {};
    node.first_child = first << kCountBits;
    for (uint i = 0; i < count; ++i) {
      bool is_leaf = runs[i].count == 1;
      node.children |= (i << kCountBits | uint(is_leaf)) << 8 * i;
      uint index = items[runs[i].first].index;
      if (is_leaf) {
        store_leaf(first + i, index, boxes[first_item() + index]);
      } else {
        store_unsplit(first + i, runs[i]);
      }
    }
    node.store(bvh, record);
  }

  void fit_record(uint record) {
    if (!is_node(record)) return;
    BvhNode node = BvhNode.load(bvh, record);
    Bounds children[kBvhWidth];
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i)
      children[i] = node.has_child(i) ? bounds_of(node.child(i).record()) : Bounds();
    node.fit(children);
    node.store(bvh, record);
  }
}
