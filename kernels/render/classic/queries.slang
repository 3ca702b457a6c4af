// Rays against a world's items.

import bvh;
import polytopes;
import sensor;
import shapes;
import stage;
import view;
import wave;

// A thread draws a square of pixels. On the CPU they share what is found for all of them.
static const uint kTileSide = kUseWaves ? 1 : kLeastStripCells;

// What a search is for, unless it is for the item in one slot.
static const uint kOpaqueItems = kNoIndex - 1, kAllItems = kNoIndex - 2;

// Through a pixel's centre, through another of its samples, or to a light.
enum RayKind { Centre, Sample, Shadow }

struct ItemHit {
  uint slot;  // Or kNoIndex.
  uint face;

  bool exists() { return slot != kNoIndex; }
  bool is(ItemHit other) { return slot == other.slot && face == other.face; }
}

// The footprints of one list that hold one cell, in the list's order.
struct Candidates {
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<uint> strips;
  uint start;
  uint count;
  uint64_t column;
  uint64_t row;
  CellRange cell;
  // A bit for each of the first that the strips have, if it is to be left out.
  uint64_t pruned = 0;
  uint done = 0;
  uint bits = 0;
  uint visited = 0;
  uint64_t place = 0;  // The last one's bit of `pruned`.

  [mutating]
  bool next(out Footprint footprint) {
    footprint = Footprint(uint4(0));
    for (;;) {
      for (; bits == 0; done += 32) {
        if (done >= count) return false;
        bits = strips[column + done / 32] & strips[row + done / 32];
      }
      uint index = start + done - 32 + firstbitlow(bits);
      bits &= bits - 1;
      if (kTileSide > 1 && (pruned & (place = uint64_t(visited < 64) << (visited++ & 63))) != 0) continue;
      footprint = footprints[index];
      if (footprint.overlaps(cell)) return true;
    }
  }
}

// What the earlier passes wrote, for all worlds.
struct Staging {
  Sensor sensor;
  StripLayout layout;
  StructuredBuffer<View> views;
  StructuredBuffer<Stage> stages;
  StructuredBuffer<StageLight> stage_lights;
  StructuredBuffer<Item> items;
  StructuredBuffer<uint> counts;
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<Footprint> sorted;
  StructuredBuffer<uint> strips;

  uint item_index(uint world, uint slot) { return world * layout.lists.capacity + slot; }

  uint first_light(uint world) { return world * (stage_lights.getCount() / stages.getCount()); }

  // `size` is that of the list's grid.
  [ForceInline]
  Candidates candidates(uint world, uint list, uint2 size, uint2 cell) {
    FootprintLists lists = layout.lists;
    uint2 strip = cell >> StripLayout.shift_for(size);
    return { list == kSensorList ? sorted : footprints,
             strips,
             list == kSensorList ? world * lists.capacity : lists.start(world, list),
             counts[lists.count_index(world, list)],
             layout.first_word(world, list, strip.x),
             layout.first_word(world, list, kStrips + strip.y),
             CellRange(cell, cell) };
  }

  // Where a sensor's ray meets the strip that a line is in the picture, or else infinity. For a
  // pixel's centre, OpenGL widens it along one of the picture's axes, and not straight across.
  float intersect_line(uint world, uint index, Ray ray, bool is_centre) {
    Transform view_from_object = items[index].view_from_object;
    float3 axis = view_from_object.apply_vector(float3(0, 0, 1));
    float3 offset = view_from_object.translation() - ray.origin, across = cross(ray.direction, axis);
    if (is_centre) across = abs(across.x) > abs(across.y) ? float3(1, 0, 0) : float3(0, 1, 0);
    // Cramer's rule, for t ray.direction - along axis + aside across = offset.
    float inverse = 1 / dot(cross(ray.direction, axis), across);
    float t = dot(cross(offset, axis), across) * inverse;
    float along = dot(cross(offset, ray.direction), across) * inverse;
    float aside = dot(cross(ray.direction, axis), offset) * inverse;
    float pixels = abs(aside) * length(across) * views[world].focal_length.y / (sensor.has(Feature.Orthographic) ? 1 : t);
    return abs(along) <= 1 && pixels <= items[index].surface.size.x / 2 ? t : kInfinity;
  }

  // Finds the ray's first hit on one item, or for a shadow any hit, and ends the ray there.
  bool intersect(uint world, uint slot, inout Ray ray, bool cull, RayKind kind, inout uint hit_face) {
    uint index = item_index(world, slot), face = kFaceZ;
    Transform object_from_view = items[index].object_from_view;
    Ray local = { object_from_view.apply_point(ray.origin),
                  object_from_view.apply_vector(ray.direction), ray.t_min, ray.t_max };
    ClassicShape shape = items[index].shape;
    cull &= !items[index].is_two_sided;
    float t = -kInfinity;
    if (shape == ClassicShape.Mesh) {
      if (!intersect_bvh(items[index].bvh, items[index].bvh_root, local, cull, kind == RayKind.Shadow, face))
        return false;
      t = local.t_max;
    } else if (shape == ClassicShape.Line) {
      t = intersect_line(world, index, ray, kind == RayKind.Centre);
    } else {
      [loop]
      for (float side = kEntry; t < ray.t_min && side <= (cull ? kEntry : kExit); side += kExit - kEntry) {
        if (shape == ClassicShape.Plane) {
          t = Plane.intersect(local, side, items[index].parameters, face);
        } else if (shape == ClassicShape.Box) {
          t = Box.intersect(local, side, float2(0), face);
        } else {
          t = items[index].polytope(stages[world].settings).intersect(local, side, face);
        }
      }
    }
    if (!ray.contains(t)) return false;
    ray.t_max = t;
    hit_face = face;
    return true;
  }

  // Finds what is closer than `hit`, which is at the ray's end, and moves both there. Where items
  // coincide, the one that is drawn last is seen. It sets `may_blend` if a candidate blends.
  [ForceInline]
  void closest_hit(uint world, Candidates all, uint wanted, RayKind kind, inout Ray ray, inout ItemHit hit, inout bool may_blend) {
    Candidates candidates = all;
    Footprint footprint;
    while (candidates.next(footprint)) {
      uint slot = footprint.instance();
      may_blend |= footprint.has_alpha();
      bool is_wanted = wanted == kOpaqueItems ? !footprint.has_alpha() : wanted == kAllItems || wanted == slot;
      if (!is_wanted || footprint.t_min() > ray.t_max) continue;
      Ray probe = ray;
      if (hit.exists()) probe.t_max *= slot > hit.slot ? 1 + kCoincidence : 1 - kCoincidence;
      if (intersect(world, slot, probe, sensor.has(Feature.CullBackfaces), kind, hit.face)) {
        ray.t_max = probe.t_max;
        hit.slot = slot;
      }
    }
  }

  // What the light's shadow map would say of a point, on a surface with the normal `n`. No map is
  // drawn: a ray goes to the light along the centre of the texel that the point falls in.
  [ForceInline]
  bool is_shadowed(uint world, StageLight light, float3 p, float3 n) {
    // MuJoCo's polygon offset, in texels of slope and in steps of 24-bit depth.
    static const float kSlopeBias = 1.5, kDepthBias = 4.0 / (1 << 24);
    float3 q = mul(light.map_axes, p - light.position);
    float depth = -q.z, half_width = light.map_half_width * (light.is_local ? depth : 1);
    uint drawn = stages[world].drawn_texels();
    float2 texel = floor((q.xy / half_width + 1) / 2 * (drawn + 2)) - 1;
    if (!(depth > sensor.near && all(texel >= 0) && all(texel < drawn))) return false;

    float texel_width = 2 * half_width / drawn;
    q.xy = (texel + 0.5) * texel_width - half_width;
    float3 wi = light.is_local ? -q / depth : float3(0, 0, 1), normal = mul(light.map_axes, n);
    float depth_range = light.is_local ? depth * depth * (1 / sensor.near - 1 / sensor.far)
                                       : sensor.far - sensor.near;
    float bias = kDepthBias * depth_range;
    bool by_backs = stages[world].settings.backs_cast_shadows != 0;
    if (!by_backs)
      bias += kSlopeBias * texel_width * max(abs(normal.x), abs(normal.y)) / abs(dot(normal, wi));
    // Along this ray, t is the depth that is left behind.
    Ray ray = { light.position + mul(q, light.map_axes), mul(wi, light.map_axes),
                max(bias, (length(p) + depth) * kCoincidence), depth - sensor.near };

    Candidates casters = candidates(world, light.shadow_list, uint2(drawn), uint2(texel));
    Footprint footprint;
    uint face = 0;
    while (casters.next(footprint)) {
      if (footprint.t_min() < depth - ray.t_min &&
          intersect(world, footprint.instance(), ray, by_backs && sensor.has(Feature.CullBackfaces), RayKind.Shadow, face)) {
        return true;
      }
    }
    return false;
  }
}
