// Which of a list's footprints a wave's rays have to visit. The rays should be coherent: the lanes
// test 32 footprints at once against the rectangle around their cells.

import footprint;
import wave;

struct RayPacket {
  static const uint kCachedMasks = 8;

  CellRange cells;
  // Without waves, a tile's rays go one by one, and share the masks of the list's start.
  uint cache[kCachedMasks] = {};
  uint cached_count = 0;

  // Of the wave's active rays.
  static RayPacket around(uint2 cell, bool is_active) {
    if (!kUseWaves) return { CellRange(cell, cell) };
    uint2 lower = is_active ? cell : uint2(kLastCell), upper = is_active ? cell : uint2(0);
    return { CellRange(uint2(wave_min(lower.x), wave_min(lower.y)),
                       uint2(wave_max(upper.x), wave_max(upper.y))) };
  }

  // A bit for each of up to 32 of a list's `count` footprints, after `done` of them, that overlaps.
  [ForceInline]
  uint overlap_mask(StructuredBuffer<Footprint> footprints, uint start, uint count, uint done,
                    uint lane) {
    if (kUseWaves) {
      bool overlaps = footprints[start + min(done + lane, count - 1)].overlaps(cells);
      return ballot(overlaps & (done + lane < count));
    }
    if (done < cached_count) return cache[done / kLanes];
    uint mask = 0;
    for (uint i = 0; i < min(count - done, kLanes); ++i)
      mask |= uint(footprints[start + done + i].overlaps(cells)) << i;
    return mask;
  }

  [mutating]
  void fill_cache(StructuredBuffer<Footprint> footprints, uint start, uint count) {
    for (; cached_count < min(count, kCachedMasks * kLanes); cached_count += kLanes)
      cache[cached_count / kLanes] = overlap_mask(footprints, start, count, cached_count, 0);
  }
}

// The deferred footprints of one list that hold a ray's cell, and whose bounds it enters.
struct DeferredMeshes {
  // It may fall short, so no step follows it.
  static const uint kLongStep = 0xff;

  uint cell;  // As CellRange has it.
  // Indices of footprints. The list has no other such before the first, or after the last.
  uint next = 1;
  uint last = 0;
  // A byte for each step from one to the next, for as long as they fit. From there on, every
  // footprint has to be looked at.
  uint first_steps = 0;
  uint later_steps = 0;

  uint64_t steps() { return uint64_t(later_steps) << 32 | first_steps; }
  [mutating]
  void set_steps(uint64_t steps) {
    first_steps = uint(steps);
    later_steps = uint(steps >> 32);
  }

  bool is_empty() { return next > last; }
  [mutating]
  void clear() {
    next = 1;
    last = 0;
  }

  // In rising order, and before any is taken.
  [mutating]
  void add(uint index) {
    if (is_empty()) {
      next = index;
    } else if (first_steps == 0) {
      first_steps = min(index - last, kLongStep);
    } else {
      uint shift =
          (later_steps != 0 ? 32 + firstbithigh(later_steps) : firstbithigh(first_steps)) & ~7;
      if (shift < 56 && steps() >> shift != kLongStep)
        set_steps(steps() | uint64_t(min(index - last, kLongStep)) << shift + 8);
    }
    last = index;
  }

  // It skips those that start after `t_max`.
  [mutating]
  Optional<Footprint> take(StructuredBuffer<Footprint> footprints, float t_max) {
    while (!is_empty()) {
      Footprint footprint = footprints[next];
      next += max(first_steps & 0xff, 1);
      set_steps(steps() >> 8);
      if (footprint.is_deferred() & footprint.overlaps(CellRange(cell)) &
          !(footprint.t_min() > t_max))
        return footprint;
    }
    return none;
  }
}
