// Traces rays through meshes, in waves whose lanes take a new ray when theirs is done: the dynamic
// fetch of Aila and Laine (2009). A tile's rays part ways in a dense mesh, and would otherwise
// leave nine lanes in ten waiting for the slowest.
//
// A wave takes tile after tile. All that is coherent is done for the whole tile at once, and leaves
// some rays with a few meshes to trace. One lane takes such a ray through its meshes in their
// order, so the result does not depend on which lane, or when.

import bvh;
import footprint;
import packet;
import scene;
import sensor;
import tracer;
import view;
import visibility;
import wave;
import work_queue;

static const uint kWaves = 4;
// Lanes are refilled once so many are idle.
static const uint kIdleLanes = 12;
// Nodes are visited while so many lanes are at one. Then the others test triangles.
static const uint kNodeLanes = 14;
static const uint kTrianglesPerTurn = 2;

struct ShadowStart {
  float3 origin = float3(0);
  uint light = 0;
}

// A ray of one of a world's pictures. A source says what those are.
struct PendingRay {
  uint world;
  uint picture;
  uint2 pixel;
  DeferredMeshes meshes;
  ShadowStart shadow = {};
}

// Shared memory is taken from the cache that the BVHs need, so these hold no more than they must,
// and only a shadow's rays have a ShadowStart.

// A ray of a wave's last tile that no lane has taken.
struct WaitingRay {
  DeferredMeshes meshes;
  uint lane;
}
groupshared WaitingRay waiting[kWaves * kLanes];
groupshared ShadowStart waiting_shadows[kWaves * kLanes];

// A lane's own ray. In registers it would have the walk's values spilled.
struct HeldRay {
  uint world;
  uint picture;
  uint2 pixel;
  DeferredMeshes meshes;
}
groupshared HeldRay held[kWaves * kLanes];
groupshared ShadowStart held_shadows[kWaves * kLanes];

interface IRaySource {
  // Whether any hit ends a ray. A mesh's back then counts too.
  static const bool kIsShadow;

  uint pictures_per_world();
  // For a whole wave. A strip of so many tiles is to come, whose first ray this is.
  void prefetch(PendingRay ray, uint tiles, uint lane);
  // For a whole wave, whose rays are one tile's. Does all but trace their meshes, which it sets.
  void begin(inout PendingRay ray, uint lane);
  // Takes the ray's next mesh, and gives the part of the ray that is to be traced, in view space.
  bool take_mesh(inout PendingRay pending, out uint slot, out Ray ray);
  void note_hit(PendingRay ray, Hit hit, float t);
}

// How a picture's rows of tiles are cut.
struct Strips {
  uint tiles;  // In each, but for a row's last.
  uint across;
  uint shards;  // Of the queue. Each must have a group.
}

// Where a wave is among the frame's tiles. It takes a strip of them at a time.
struct TileCursor {
  uint world = 0;
  uint picture = 0;
  uint2 corner = uint2(0);
  // Of the strip, from this one on.
  int tiles_left = 0;

  // It has no tile left if the queue is empty.
  [ForceInline]
  [mutating]
  void take_strip(Sensor sensor, WorkQueue queue, RefillingPass pass, uint pictures, Strips strips,
                  uint group, uint lane) {
    uint2 tiles = sensor.tile_count();
    uint strip;
    world = queue.take(pass, group % strips.shards, strips.shards,
                       strips.across * tiles.y * pictures, lane, strip);
    uint row = strip / strips.across, first = (strip - row * strips.across) * strips.tiles;
    picture = pictures == 1 ? 0 : row / tiles.y;
    corner = uint2(first, row - picture * tiles.y) * sensor.tile_size();
    tiles_left = world == kNoIndex ? 0 : int(min(strips.tiles, tiles.x - first));
  }

  [ForceInline]
  PendingRay ray_of(Sensor sensor, uint lane) {
    return { world, picture, corner + sensor.place_in_tile(lane), DeferredMeshes(0) };
  }
}

// A lane's ray, on its way through its meshes.
struct LaneState<Source : IRaySource> {
  uint thread;  // In its group.
  // Whether its ray has any after the current one.
  bool has_meshes = false;
  // The rest is of the current mesh, in which nothing has been hit while the face is kNoIndex.
  Hit hit = { 0, kNoIndex };
  BvhWalk walk = {};
  ShearedRay sheared = {};

  bool is_idle() { return walk.current.is_null(); }
  bool needs_ray() { return is_idle() & !has_meshes; }

  // Takes one that waits, of the cursor's tile.
  [ForceInline]
  [mutating]
  void take_ray(Sensor sensor, TileCursor cursor, uint at) {
    PendingRay ray = cursor.ray_of(sensor, waiting[at].lane);
    held[thread] = { ray.world, ray.picture, ray.pixel, waiting[at].meshes };
    if (Source.kIsShadow) held_shadows[thread] = waiting_shadows[at];
    has_meshes = true;
  }

  [ForceInline]
  PendingRay held_ray() {
    HeldRay own = held[thread];
    PendingRay ray = { own.world, own.picture, own.pixel, own.meshes };
    if (Source.kIsShadow) ray.shadow = held_shadows[thread];
    return ray;
  }

  // It stays idle if the ray has no mesh left that could matter.
  [ForceInline]
  [mutating]
  void enter_mesh(Source source, Sensor sensor, Tracer tracer, inout StructuredBuffer<float4> bvh,
                  inout BvhStack stack) {
    Ray ray;
    PendingRay pending = held_ray();
    bool has_mesh = source.take_mesh(pending, hit.primitive, ray);
    held[thread].meshes = pending.meshes;
    has_meshes = !pending.meshes.is_empty();
    if (!has_mesh) return;
    Primitive primitive = tracer.in_slot(pending.world, hit.primitive);
    ray = primitive.to_object(ray, !Source.kIsShadow && sensor.has_one_origin());
    bvh = tracer.assets.meshes[primitive.mesh()].bvh;
    walk = BvhWalk.of(ray);
    sheared = ShearedRay.of(ray, walk.inverse_direction);
    walk.start(primitive.first_record(), stack);
  }

  // For a whole wave. Goes on until enough lanes are idle, and notes what those have hit.
  [ForceInline]
  [mutating]
  void traverse(Source source, Sensor sensor, StructuredBuffer<float4> bvh, inout BvhStack stack) {
    bool cull = !Source.kIsShadow && sensor.has(Feature.CullBackfaces);
    do {
      do {
        if (walk.current.is_node()) walk.visit_node(bvh, !Source.kIsShadow, stack);
      } while (countbits(ballot(walk.current.is_node())) >= kNodeLanes);
      [ForceUnroll]
      for (uint i = 0; i < kTrianglesPerTurn; ++i) {
        if (!walk.current.is_leaf()) continue;
        if (sheared.visit_triangle(bvh, cull, walk, stack, hit.face) && Source.kIsShadow)
          walk.stop();
      }
    } while (countbits(ballot(is_idle())) < kIdleLanes);
    if (!is_idle() || hit.face == kNoIndex) return;
    source.note_hit(held_ray(), hit, walk.t_max);
    hit.face = kNoIndex;
    if (Source.kIsShadow) has_meshes = false;
  }
}

// For a whole wave, which is the `wave`th of its `group`.
[ForceInline]
void trace_with_refilling<Source : IRaySource>(Source source, Sensor sensor, Tracer tracer,
                                               WorkQueue queue, Strips strips, uint group,
                                               uint wave, uint lane) {
  let pass = Source.kIsShadow ? RefillingPass.Shadow : RefillingPass.Trace;
  TileCursor cursor = {};
  LaneState<Source> own = { wave * kLanes + lane };
  var bvh = tracer.moving_bvh;
  BvhStack stack;
  for (;;) {
    cursor.corner.x += sensor.tile_size().x;
    if (--cursor.tiles_left <= 0) {
      cursor.take_strip(sensor, queue, pass, source.pictures_per_world(), strips, group, lane);
      source.prefetch(cursor.ray_of(sensor, 0), cursor.tiles_left, lane);
    }
    bool has_tile = cursor.tiles_left != 0;
    uint waiting_count = 0;
    if (has_tile) {
      PendingRay fresh = cursor.ray_of(sensor, lane);
      source.begin(fresh, lane);
      uint pending = ballot(!fresh.meshes.is_empty());
      if (pending == 0) continue;
      sync_wave();
      if (!fresh.meshes.is_empty()) {
        uint at = wave * kLanes + rank_in(pending, lane);
        waiting[at] = { fresh.meshes, lane };
        if (Source.kIsShadow) waiting_shadows[at] = fresh.shadow;
      }
      sync_wave();
      waiting_count = countbits(pending);
    }
    for (;;) {
      uint needy = ballot(own.needs_ray()), rank = rank_in(needy, lane);
      if (own.needs_ray() && rank < waiting_count)
        own.take_ray(sensor, cursor, wave * kLanes + waiting_count - 1 - rank);
      if (has_tile && countbits(needy) > waiting_count) break;
      if (!has_tile && needy == ~0u) return;
      waiting_count -= min(waiting_count, countbits(needy));
      if (own.is_idle() && !own.needs_ray()) own.enter_mesh(source, sensor, tracer, bvh, stack);
      own.traverse(source, sensor, bvh, stack);
    }
  }
}
