// What the pixels of a tile have in common. Most tiles see few of their candidates, and many see
// only one flat face, so that their samples need no search and are all alike.

import queries;
import shading;
import shapes;
import stage;

// Where a ray starts that counts only from a plane on. Without one, the plane is 0.
Ray from_plane(Ray ray, float4 plane) {
  float approach = dot(plane.xyz, ray.direction);
  if (approach > 0) ray.t_min = max(ray.t_min, -plane_distance(plane, ray.origin) / approach);
  return ray;
}

// Ends the ray where it enters a plane or a box, and gives the face.
Optional<uint> enter_flat(Item item, inout Ray ray) {
  Ray local = { item.object_from_view.apply_point(ray.origin), item.object_from_view.apply_vector(ray.direction), 0, 0 };
  uint face = kFaceZ;
  float t = item.shape == ClassicShape.Box ? Box.intersect(local, kEntry, float2(0), face)
                                           : Plane.intersect(local, kEntry, item.parameters, face);
  if (!ray.contains(t)) return none;
  ray.t_max = t;
  return face;
}

// The slab test of an item's box, for all the rays that are within `reach` pixels of this one.
bool may_touch(Item item, PixelRay beam, float reach, float t_min, float t_max) {
  Transform local = item.object_from_view;
  Ray dx = beam.differentials.dx, dy = beam.differentials.dy;
  float3 origin = local.apply_point(beam.ray.origin) - item.centre, direction = local.apply_vector(beam.ray.direction);
  float3 extents = item.half_extents + reach * (abs(local.apply_vector(dx.origin)) + abs(local.apply_vector(dy.origin)));
  extents += (extents + abs(origin)) * kDistanceSlack;
  float3 spread = reach * (abs(local.apply_vector(dx.direction)) + abs(local.apply_vector(dy.direction)));
  for (float sign = -1; sign <= 1; sign += 2) {
    // Along each axis, t rate <= room.
    float3 rate = sign * direction - spread, room = extents - sign * origin, t = room / rate;
    t_min = max(t_min, max_component(select(rate < 0, t, float3(-kInfinity))));
    t_max = min(t_max, min_component(select(rate >= 0, t, float3(kInfinity))));
  }
  return !(t_min > t_max);
}

struct Tile {
  PixelRay centre;
  Candidates candidates;
  // A flat face that all of its rays hit before `t_max`, and its plane; or none, and their end.
  ItemHit cover;
  float4 cover_plane;
  float t_max;
  // Whether they can hit nothing else.
  bool is_uniform;

  float depth_of(Ray ray) { return -plane_distance(cover_plane, ray.origin) / dot(cover_plane.xyz, ray.direction); }

  // `first` is its first pixel. In the mirror's list, rays start at the mirror's plane.
  [ForceInline]
  static Tile of(Staging staging, uint world, uint list, uint2 first, PixelRay centre, float4 start) {
    Tile tile = { centre, staging.candidates(world, list, staging.sensor.size, first), { kNoIndex, 0 }, float4(0), centre.ray.t_max, false };
    if (kTileSide > 1 && staging.stages[world].settings.is_wireframe == 0) {
      tile.candidates.cell = CellRange(first, first + kTileSide - 1);
      tile.find_cover(staging, world, start);
      tile.prune(staging, world);
    }
    return tile;
  }

  // A face is convex, so it covers the tile if it has the rays through the tile's corners.
  [mutating]
  void find_cover(Staging staging, uint world, float4 start) {
    ItemHit nearest = { kNoIndex, 0 };
    Ray ray = from_plane(centre.ray, start);
    Candidates rest = candidates;
    Footprint footprint;
    while (rest.next(footprint)) {
      uint index = staging.item_index(world, footprint.instance());
      ClassicShape shape = staging.items[index].shape;
      if (footprint.has_alpha() || (shape != ClassicShape.Plane && shape != ClassicShape.Box)) continue;
      let face = enter_flat(staging.items[index], ray);
      if (face.hasValue) nearest = { footprint.instance(), face.value };
    }
    if (!nearest.exists()) return;
    uint index = staging.item_index(world, nearest.slot);
    float farthest = 0;
    for (uint i = 0; i < 4; ++i) {
      Ray corner = from_plane(centre.through((float2(i & 1, i >> 1) - 0.5) * kTileSide), start);
      let face = enter_flat(staging.items[index], corner);
      if (!face.hasValue || face.value != nearest.face) return;
      farthest = max(farthest, corner.t_max);
    }
    cover = nearest;
    t_max = farthest * (1 + kDistanceSlack);
    Transform local = staging.items[index].object_from_view;
    uint axis = cover.face & ~kNegativeFace;
    cover_plane = axis == 0 ? local.x : axis == 1 ? local.y : local.z;
    if (staging.items[index].shape == ClassicShape.Box) cover_plane.w -= (cover.face & kNegativeFace) != 0 ? -1 : 1;
  }

  [mutating]
  void prune(Staging staging, uint world) {
    is_uniform = true;
    Candidates rest = candidates;
    Footprint footprint;
    while (rest.next(footprint)) {
      if (footprint.instance() == cover.slot) continue;
      uint index = staging.item_index(world, footprint.instance());
      // A line is wider than its box.
      if (footprint.t_min() <= t_max && (staging.items[index].shape == ClassicShape.Line ||
           may_touch(staging.items[index], centre, kTileSide / 2.0, centre.ray.t_min, t_max))) {
        is_uniform = false;
      } else {
        candidates.pruned |= rest.place;
      }
    }
  }
}
