// What the pixels of a tile have in common. Most tiles see few of their candidates, and many see
// only one flat face, so that their samples need no search and are all alike.

import bvh;
import queries;
import shading;
import shapes;
import state;
import view;

// Where a ray starts that counts only from a plane on. Without one, the plane is 0.
Ray from_plane(Ray ray, float4 plane) {
  float approach = dot(plane.xyz, ray.direction);
  if (approach > 0) ray.t_min = max(ray.t_min, -plane_distance(plane, ray.origin) / approach);
  return ray;
}

// Ends the ray where it enters a plane or a box, and gives the face.
[ForceInline]
Optional<uint> enter_flat(Item item, inout Ray ray) {
  Ray local = item.local(ray);
  uint face = kFaceZ;
  float t = item.shape == ClassicShape.Box ? Box.intersect(local, kEntry, float2(0), face)
                                           : Plane.intersect(local, kEntry, item.parameters, face);
  if (!ray.contains(t)) return none;
  ray.t_max = t;
  return face;
}

// All the rays that are within some pixels of one, in an item's object space.
struct Beam {
  float3 origin;
  float3 origin_spread;
  // Along each axis, the least and the greatest of their directions.
  float3 lowest;
  float3 highest;
  float t_min;
  float t_max;

  static Beam of(Transform local, PixelRay centre, float pixels, float t_max) {
    float3 origin = local.apply_point(centre.ray.origin),
           direction = local.apply_vector(centre.ray.direction);
    float3 spread =
        pixels * (abs(local.apply_vector(centre.dx)) + abs(local.apply_vector(centre.dy)));
    float3 of_origin = centre.is_parallel ? spread : float3(0), of_direction = spread - of_origin;
    return { origin,
             of_origin + abs(origin) * kCoincidence,
             direction - of_direction,
             direction + of_direction,
             centre.ray.t_min,
             t_max };
  }

  // The slab test.
  bool may_touch(float3 centre, float3 half_extents) {
    float3 extents = half_extents * (1 + kCoincidence) + origin_spread, offset = centre - origin;
    // It needs t lowest <= offset + extents, and t highest >= offset - extents.
    float3 t_low = (offset + extents) / lowest, t_high = (offset - extents) / highest;
    float3 from =
        max(select(lowest < 0, t_low, float3(t_min)), select(highest > 0, t_high, float3(t_min)));
    float3 to =
        min(select(lowest > 0, t_low, float3(t_max)), select(highest < 0, t_high, float3(t_max)));
    return !(max(max_component(from), t_min) > min(min_component(to), t_max));
  }

  // Whether it may touch one of a BVH's leaves.
  bool may_touch(StructuredBuffer<float4> bvh, uint first_record) {
    triangle_stack.entries[0] = BvhReference.root(first_record);
    for (int top = 0; top >= 0;) {
      BvhNode node = BvhNode.load(bvh, triangle_stack.entries[top--].record());
      for (uint i = 0; node.has_child(i); ++i) {
        Bounds box = node.box_of(i);
        if (!may_touch(box.centre(), box.half_extents())) continue;
        if (!node.child(i).is_node()) return true;
        triangle_stack.entries[++top] = node.child(i);
      }
    }
    return false;
  }

  [ForceInline]
  bool may_touch(Item item) {
    // A line is wider than its box.
    if (item.shape == ClassicShape.Line) return true;
    return may_touch(item.centre, item.half_extents) &&
           (item.shape != ClassicShape.Mesh || may_touch(item.bvh, item.first_record));
  }
}

struct Tile {
  PixelRay centre;
  uint list;
  // As in Candidates.
  uint64_t pruned;
  // A flat face that all of its rays hit before `t_max`, and its plane; or none, and their end.
  ItemHit occluder;
  float4 occluder_plane;
  float t_max;
  // Whether they can hit nothing else.
  bool is_uniform;

  [ForceInline]
  float depth_of(Ray ray) {
    return -plane_distance(occluder_plane, ray.origin) / dot(occluder_plane.xyz, ray.direction);
  }

  // `first` is its first pixel. In the mirror's list, rays start at the mirror's plane.
  [ForceInline]
  static Tile of(FrameData frame, uint world, uint list, uint2 first, PixelRay centre,
                 float4 start) {
    Tile tile = { centre, list, 0, { kNoIndex, 0 }, float4(0), centre.ray.t_max, false };
    if (kTileSide > 1 && frame.states[world].settings.is_wireframe == 0) {
      Candidates all = frame.candidates(world, list, frame.sensor.size, first);
      all.cell = CellRange(first, first + kTileSide - 1);
      tile.find_occluder(frame, world, all, start);
      tile.prune(frame, world, all);
    }
    return tile;
  }

  // Of one of its pixels.
  [ForceInline]
  Candidates candidates(FrameData frame, uint world, uint2 place) {
    Candidates candidates = frame.candidates(world, list, frame.sensor.size, place);
    candidates.pruned = pruned;
    return candidates;
  }

  // A face is convex, so it covers the tile if it has the rays through the tile's corners.
  [mutating]
  void find_occluder(FrameData frame, uint world, Candidates all, float4 start) {
    ItemHit nearest = { kNoIndex, 0 };
    Ray ray = from_plane(centre.ray, start);
    Candidates rest = all;
    Footprint footprint;
    while (rest.next(footprint)) {
      uint index = frame.item_index(world, footprint.slot());
      ClassicShape shape = frame.items[index].shape;
      if (footprint.has_alpha() || (shape != ClassicShape.Plane && shape != ClassicShape.Box))
        continue;
      let face = enter_flat(frame.items[index], ray);
      if (face.hasValue) nearest = { footprint.slot(), face.value };
    }
    if (!nearest.exists()) return;
    uint index = frame.item_index(world, nearest.slot);
    float farthest = 0;
    for (uint i = 0; i < 4; ++i) {
      Ray corner = from_plane(centre.through((float2(i & 1, i >> 1) - 0.5) * kTileSide), start);
      let face = enter_flat(frame.items[index], corner);
      if (!face.hasValue || face.value != nearest.face) return;
      farthest = max(farthest, corner.t_max);
    }
    occluder = nearest;
    t_max = farthest * (1 + kDistanceSlack);
    Transform local = frame.items[index].object_from_view;
    uint axis = occluder.face & ~kNegativeFace;
    occluder_plane = axis == 0 ? local.x : axis == 1 ? local.y : local.z;
    if (frame.items[index].shape == ClassicShape.Box)
      occluder_plane.w -= (occluder.face & kNegativeFace) != 0 ? -1 : 1;
  }

  [mutating]
  void prune(FrameData frame, uint world, Candidates all) {
    is_uniform = true;
    Candidates rest = all;
    Footprint footprint;
    while (rest.next(footprint)) {
      uint index = frame.item_index(world, footprint.slot());
      if (footprint.slot() != occluder.slot && footprint.t_min() <= t_max &&
          Beam.of(frame.items[index].object_from_view, centre, kTileSide / 2.0, t_max)
              .may_touch(frame.items[index])) {
        is_uniform = false;
      } else {
        pruned |= rest.place;
      }
    }
  }
}
