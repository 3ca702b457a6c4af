// What the passes before `draw` leave for it: each ray's first hit, and the shadows there.

import scene;
import sensor;

struct Hit {
  // Marks a primitive that is no slot, but an instance of the fixed tree.
  static const uint kInTree = 1u << 31;

  uint primitive = kNoIndex;
  uint face = 0;  // An exact shape's, or a mesh's triangle.

  bool exists() { return primitive != kNoIndex; }
}

void prefetch_element<T>(RWStructuredBuffer<T> buffer, uint64_t index) {
#ifdef KILN_CUDA
  __intrinsic_asm "asm volatile(\"prefetch.global.L2 [%0];\" :: \"l\"(&$0[$1]))";
#endif
}

// After Burns and Hunt, "The Visibility Buffer" (2013). Its arrays are [worlds, samples, height,
// width].
struct VisibilityBuffer {
  // Each ray's t, or 0 for a miss. This may be the output for depth or range.
  RWStructuredBuffer<float> hit_distances;
  // The primitive and then the face, in one word unless the frame has WideHits.
  RWStructuredBuffer<uint> hit_ids;
  // How many bits a face then has, for a slot and in the fixed tree.
  uint2 face_bits;

  [ForceInline]
  void store(Features features, uint64_t index, Hit hit, float t) {
    hit_distances[index] = hit.exists() ? t : 0;
    if (!hit.exists()) return;
    if (features.has(Feature.WideHits)) {
      hit_ids[2 * index] = hit.primitive;
      hit_ids[2 * index + 1] = hit.face;
      return;
    }
    uint in_tree = features.has(Feature.FixedTree) ? hit.primitive & Hit.kInTree : 0;
    hit_ids[index] = in_tree |
                     (hit.primitive ^ in_tree) << (in_tree != 0 ? face_bits.y : face_bits.x) |
                     hit.face;
  }

  // For a whole wave. Starts to fetch the hits of up to 8 tiles, from `corner` to the right, which
  // would otherwise each be a wait for memory.
  [ForceInline]
  void prefetch(Sensor sensor, uint picture, uint2 corner, uint tiles, uint lane) {
    static const uint kWordsPerSector = 8;
    uint2 offset = sensor.place_in_tile(lane) * uint2(kWordsPerSector, 1);
    if (offset.x >= tiles * sensor.tile_size().x || any(corner + offset >= sensor.size)) return;
    uint64_t index = sensor.index_of(picture, corner + offset);
    prefetch_element(hit_distances, index);
    prefetch_element(hit_ids, sensor.has(Feature.WideHits) ? 2 * index : index);
  }

  // Ends the ray at its hit, if it has one.
  [ForceInline]
  Hit load(Features features, uint64_t index, inout Ray ray) {
    float t = hit_distances[index];
    Hit hit;
    if (features.has(Feature.WideHits)) {
      hit = { hit_ids[2 * index], hit_ids[2 * index + 1] };
    } else {
      uint id = hit_ids[index];
      uint in_tree = features.has(Feature.FixedTree) ? id & Hit.kInTree : 0;
      uint bits = in_tree != 0 ? face_bits.y : face_bits.x;
      hit = { in_tree | (id ^ in_tree) >> bits, id & ((1u << bits) - 1) };
    }
    if (t == 0) return {};
    ray.t_max = t;
    return hit;
  }
}

// A bit for each ray of a tile, which says that its hit is in a light's shadow.
struct ShadowMasks {
  RWStructuredBuffer<uint> shadow_masks;  // [worlds, samples, shadow lists, tiles down, across]
  uint shadow_lists;

  // `picture` counts worlds and samples.
  [ForceInline]
  uint64_t index_of(Sensor sensor, uint picture, uint list, uint2 pixel) {
    uint2 tile = pixel / sensor.tile_size(), tiles = sensor.tile_count();
    return (uint64_t(picture) * shadow_lists + list) * (tiles.x * tiles.y) +
           (tile.y * tiles.x + tile.x);
  }
  [ForceInline]
  static uint bit_of(Sensor sensor, uint2 pixel) {
    uint2 place = pixel % sensor.tile_size();
    return 1u << (place.y * sensor.tile_size().x + place.x);
  }
}
