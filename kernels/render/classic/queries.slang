// Rays against a world's items.

import bvh;
__exported import candidates;
import polytopes;
import sensor;
import shapes;
import state;
import view;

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

// What the earlier passes wrote, for all worlds.
struct FrameData {
  Sensor sensor;
  StripLayout layout;
  StructuredBuffer<View> views;
  StructuredBuffer<WorldState> states;
  StructuredBuffer<EyeLight> eye_lights;
  StructuredBuffer<Item> items;
  StructuredBuffer<uint> counts;
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<Footprint> sorted;
  StructuredBuffer<uint> strips;

  uint item_index(uint world, uint slot) { return layout.lists.item_index(world, slot); }

  // `size` is that of the list's grid.
  [ForceInline]
  Candidates candidates(uint world, uint list, uint2 size, uint2 cell) {
    FootprintLists lists = layout.lists;
    uint2 strip = cell >> StripLayout.shift_for(size);
    return { list == kSensorList ? sorted : footprints,
             strips,
             lists.read_start(world, list),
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
    float3 offset = view_from_object.translation() - ray.origin,
           across = cross(ray.direction, axis);
    if (is_centre) across = abs(across.x) > abs(across.y) ? float3(1, 0, 0) : float3(0, 1, 0);
    // Cramer's rule, for t ray.direction - along axis + aside across = offset.
    float inverse = 1 / dot(cross(ray.direction, axis), across);
    float t = dot(cross(offset, axis), across) * inverse;
    float along = dot(cross(offset, ray.direction), across) * inverse;
    float aside = dot(cross(ray.direction, axis), offset) * inverse;
    float pixels = abs(aside) * length(across) * views[world].focal_length.y /
                   (sensor.has(Feature.Orthographic) ? 1 : t);
    return abs(along) <= 1 && pixels <= items[index].surface.size.x / 2 ? t : kInfinity;
  }

  // Finds the ray's first hit on one item, or for a shadow any hit, and ends the ray there.
  bool intersect(uint world, uint slot, inout Ray ray, bool cull, RayKind kind,
                 inout uint hit_face) {
    uint index = item_index(world, slot), face = kFaceZ;
    Ray local = items[index].local(ray);
    ClassicShape shape = items[index].shape;
    cull &= !items[index].is_two_sided;
    float t = -kInfinity;
    if (shape == ClassicShape.Mesh) {
      if (!intersect_bvh(items[index].bvh, items[index].first_record, local, cull, true,
                         kind == RayKind.Shadow, face))
        return false;
      t = local.t_max;
    } else if (shape == ClassicShape.Line) {
      t = intersect_line(world, index, ray, kind == RayKind.Centre);
    } else {
      [loop]
      for (float side = kEntry; t < ray.t_min && side <= (cull ? kEntry : kExit);
           side += kExit - kEntry) {
        if (shape == ClassicShape.Plane) {
          t = Plane.intersect(local, side, items[index].parameters, face);
        } else if (shape == ClassicShape.Box) {
          t = Box.intersect(local, side, float2(0), face);
        } else {
          t = items[index].polytope(states[world].settings).intersect(local, side, face);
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
  void closest_hit(uint world, Candidates all, uint wanted, RayKind kind, inout Ray ray,
                   inout ItemHit hit, inout bool may_blend) {
    Candidates candidates = all;
    Footprint footprint;
    while (candidates.next(footprint)) {
      uint slot = footprint.slot();
      may_blend |= footprint.has_alpha();
      bool is_wanted =
          wanted == kOpaqueItems ? !footprint.has_alpha() : wanted == kAllItems || wanted == slot;
      if (!is_wanted || footprint.t_min() > ray.t_max) continue;
      Ray probe = ray;
      if (hit.exists()) probe.t_max *= slot > hit.slot ? 1 + kCoincidence : 1 - kCoincidence;
      if (intersect(world, slot, probe, sensor.has(Feature.CullBackfaces), kind, hit.face)) {
        ray.t_max = probe.t_max;
        hit.slot = slot;
      }
    }
  }
}
