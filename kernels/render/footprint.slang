// Cameras, lidars and lights need no BVH over a world's moving instances. All rays of a sensor or a
// light differ in only two coordinates, which pick a cell of its ray grid, and each instance covers
// a rectangle of cells: its footprint. A ray visits only the instances whose footprints hold its
// cell. For lights, this is the idea of Haines and Greenberg's light buffer (1986).

import scene;

static const uint kLastCell = 0x7fff;
// Covers the rounding of distances, as a fraction of them.
static const float kDistanceSlack = 1.0 / (1 << 12);
// Covers the rounding of a projected corner.
static const float kMarginPixels = 0.05;

// From one cell to another, inclusive. Each is two numbers of 15 bits, in the halves of a word.
struct CellRange {
  uint first;
  uint last;

  __init(uint2 first_cell, uint2 last_cell) {
    first = first_cell.x | first_cell.y << 16;
    last = last_cell.x | last_cell.y << 16;
  }
  __init(uint cell) { first = last = cell; }
}

// It is one vector, so that it is one load.
struct Footprint {
  // With these set, one subtraction compares both halves of a word.
  static const uint kGuards = 0x80008000;
  static const uint kHasAlpha = 1u << 31, kIsDeferred = 1 << 30, kIsBeforeSeam = 1 << 29;
  uint4 words;

  // No ray reaches the instance before `t_min`.
  __init(uint2 first, uint2 last, float t_min) {
    let cells = CellRange(first, last);
    words = uint4(cells.first, cells.last | kGuards, asuint(t_min), 0);
  }
  __init(uint4 words) { this.words = words; }
  static Footprint everywhere() { return Footprint(uint2(0), uint2(kLastCell), -kInfinity); }
  // With one more cell on each side, for rounding.
  static Footprint padded(uint2 first, uint2 last, float t_min) {
    return Footprint(max(first, 1) - 1, min(last + 1, kLastCell), t_min);
  }

  uint2 first() { return { words.x & kLastCell, words.x >> 16 }; }
  uint2 last() { return uint2(words.y, words.y >> 16) & kLastCell; }
  float t_min() { return asfloat(words.z); }
  bool overlaps(CellRange cells) {
    return ((words.y - cells.first) & ((cells.last | kGuards) - words.x) & kGuards) == kGuards;
  }

  // What a ray must know of the instance before it loads any more. `has_alpha` says that the rays
  // of this list may pass through some of its points, and `is_deferred` that it is a mesh which
  // they trace last, as refill.slang does.
  [mutating]
  void set_slot(uint slot, bool has_alpha, bool is_deferred = false) {
    words.w = slot | (has_alpha ? kHasAlpha : 0) | (is_deferred ? kIsDeferred : 0);
  }
  uint slot() { return words.w & 0xffffff; }
  bool has_alpha() { return (words.w & kHasAlpha) != 0; }
  bool is_deferred() { return (words.w & kIsDeferred) != 0; }

  // One that lies across a spherical grid's seam must be listed as its two parts.
  bool crosses_seam() { return first().x > last().x; }
  Footprint before_seam() { return Footprint(words | uint4(0, kLastCell, 0, kIsBeforeSeam)); }
  Footprint after_seam() { return Footprint(words & ~uint4(kLastCell, 0, 0, 0)); }

  // From near to far. No two of a list have the same, and any bits have an order as integers.
  int64_t sort_key() { return int64_t(uint64_t(words.z) << 32 | words.w); }
}

// From -1 to 1.
uint quantize(float coordinate) { return uint(saturate(coordinate * 0.5 + 0.5) * kLastCell); }

// The grid of an undistorted camera is its pixels. `raster_from_view` gives the column and the row,
// each times the third coordinate, and `margin` is how far from its centre a pixel's rays go.
Optional<Footprint> raster_footprint(OrientedBox box, float3x3 raster_from_view,
                                     bool is_orthographic, uint2 size, float margin, float near,
                                     float far) {
  if (box.is_infinite()) return Footprint.everywhere();
  float half_depth = box.aabb_half_extents().z;
  float slack = (abs(box.centre.z) + half_depth) * kDistanceSlack;
  float t_min = -box.centre.z - half_depth - slack;
  if (-box.centre.z + half_depth + slack < near || t_min > far) return none;

  float3 corners[8];
  float2 lower = float2(kInfinity), upper = float2(-kInfinity);
  [ForceUnroll]
  for (int i = 0; i < 8; ++i) {
    float3 corner = box.corner(i);
    corners[i] = mul(raster_from_view, float3(corner.xy, is_orthographic ? -1 : corner.z));
    if (corners[i].z > 0) {
      lower = min(lower, corners[i].xy / corners[i].z);
      upper = max(upper, corners[i].xy / corners[i].z);
    }
  }
  lower -= margin;
  upper += margin;
  // A bound is a plane through the eye. It holds for the whole box if it does for the corners
  // behind the camera too.
  bool4 holds = true;
  [ForceUnroll]
  for (int i = 0; i < 8; ++i) {
    if (corners[i].z <= 0)
      holds &= bool4(corners[i].xy >= lower * corners[i].z, corners[i].xy <= upper * corners[i].z);
  }
  float2 first = select(holds.xy, max(ceil(lower), 0), float2(0));
  float2 last = select(holds.zw, min(floor(upper), float2(size - 1)), float2(size - 1));
  if (!all(first <= last)) return none;
  return Footprint(uint2(first), uint2(last), t_min);
}

// The grid of parallel rays along X is their Y and Z, squeezed so that all of space fits. Cells are
// finest near the sensor: 0.4 mm at 3 m, and 7 cm at 100 m.
uint2 parallel_cell(float2 p) {
  float2 squeezed = p / (abs(p) + 4);
  return { quantize(squeezed.x), quantize(squeezed.y) };
}

Footprint parallel_footprint(OrientedBox box) {
  if (box.is_infinite()) return Footprint.everywhere();
  float3 half_extents = box.aabb_half_extents();
  half_extents += max_component(abs(box.centre) + half_extents) * (kDistanceSlack / 16);
  return Footprint.padded(parallel_cell(box.centre.yz - half_extents.yz),
                          parallel_cell(box.centre.yz + half_extents.yz),
                          box.centre.x - half_extents.x);
}

// The grid of rays from one point is their azimuth about Z and their elevation, each as a
// pseudo-angle: a cheap function that rises with the angle. Its seam is at -X.
uint azimuth_cell(float2 direction) {
  float forward = direction.x / max(abs(direction.x) + abs(direction.y), 1e-30);
  return quantize(copysign(0.5 - 0.5 * forward, direction.y));
}
uint elevation_cell(float rise, float run) { return quantize(rise / (abs(rise) + run)); }
uint2 spherical_cell(float3 direction) {
  return { azimuth_cell(direction.xy), elevation_cell(direction.z, length(direction.xy)) };
}

// A distorted camera has a spherical grid, along whose X it looks.
static const float3x3 kGridFromCamera = { 0, 0, -1, -1, 0, 0, 0, 1, 0 };

// For rays that start within `radius` of the origin.
Footprint spherical_footprint(OrientedBox box, float radius) {
  if (box.is_infinite()) return Footprint.everywhere();
  radius += (length(box.centre) + max_component(box.half_extents)) * (kDistanceSlack / 16);
  float t_min = length(max(abs(mul(box.axes, box.centre)) - box.half_extents, 0)) - radius;

  // Turn to face it, and project it as a camera would.
  float2 ahead =
      max_component(abs(box.centre.xyy)) > 1e-12 ? normalize(box.centre.xy) : float2(1, 0);
  float2 left = float2(-ahead.y, ahead.x);
  box = box.in_frame(float3(0), float3x3(float3(ahead, 0), float3(left, 0), float3(0, 0, 1)));
  float3 half_extents = box.aabb_half_extents() + radius;
  if (box.centre.x - half_extents.x <= 1e-3 * half_extents.x) {  // It may have every azimuth.
    float run = length(abs(box.centre.xy) + half_extents.xy);
    float bottom = box.centre.z - half_extents.z, top = box.centre.z + half_extents.z;
    return Footprint.padded(uint2(0, bottom > 0 ? elevation_cell(bottom, run) : 0),
                            uint2(kLastCell, top < 0 ? elevation_cell(top, run) : kLastCell),
                            t_min);
  }
  float2 lower = float2(kInfinity), upper = float2(-kInfinity);
  [ForceUnroll]
  for (int i = 0; i < 8; ++i) {
    float3 corner = box.corner(i);
    float2 low = corner.yz - radius, high = corner.yz + radius;
    lower = min(lower, min(low / (corner.x - radius), low / (corner.x + radius)));
    upper = max(upper, max(high / (corner.x - radius), high / (corner.x + radius)));
  }
  // To the side, the same slope in that picture is a smaller elevation.
  float longest_run = length(float2(1, max(-lower.x, upper.x)));
  uint2 first = { azimuth_cell(ahead + lower.x * left),
                  elevation_cell(lower.y, lower.y > 0 ? longest_run : 1) };
  uint2 last = { azimuth_cell(ahead + upper.x * left),
                 elevation_cell(upper.y, upper.y < 0 ? longest_run : 1) };
  return Footprint.padded(first, last, t_min);
}

static const uint kSensorList = 0;

// Where footprints and their counts lie. Each world has a list for its sensor, and then shadow
// lists, which its lights take in turn. Where those are too few, the last is shared, and its
// footprints cover everything. The sensor's holds what is traced from its front, and what is
// rasterised from its back.
struct FootprintLists {
  uint slots;     // For a world's primitives.
  uint capacity;  // Of each list.
  uint per_world;
  uint light_capacity;

  uint last_shadow_list() { return per_world - 2; }
  uint start(uint world, uint list) { return (world * per_world + list) * capacity; }
  uint count_index(uint world, uint list) { return world * (per_world + 1) + 1 + list; }
  uint rasterized_count_index(uint world) { return world * (per_world + 1); }
}

struct FootprintWriter {
  FootprintLists lists;
  RWStructuredBuffer<uint> counts;
  RWStructuredBuffer<Footprint> footprints;

  void append(uint world, uint list, Footprint footprint) {
    uint start = lists.start(world, list), counter = lists.count_index(world, list);
    if (footprint.crosses_seam()) {
      footprints[start + increment(counter)] = footprint.after_seam();
      footprint = footprint.before_seam();
    }
    footprints[start + increment(counter)] = footprint;
  }

  void append_rasterized(uint world, Footprint footprint) {
    uint last = lists.start(world, kSensorList) + lists.capacity - 1;
    footprints[last - increment(lists.rasterized_count_index(world))] = footprint;
  }

  uint increment(uint counter) {
    uint before;
    InterlockedAdd(counts[counter], 1, before);
    return before;
  }
}
