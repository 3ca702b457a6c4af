// Rays against a world: its slots, by their footprints or their BVH, and the fixed tree.

import bvh;
import footprint;
import lights;
import materials;
import packet;
import scene;
import scenery;
import shapes;
import view;
import visibility;
import wave;

// The last surface that a ray has blended and gone through, as in depth peeling. Surfaces that
// coincide come in the order of their instances, so that a pane on a wall hides none of it and is
// counted once.
struct PeeledLayer {
  uint instance;
  float t;
  // From here on, a point of the same instance is not this one, rounded another way.
  float t_clear;

  // Where the ray may next hit this instance.
  float t_min(uint other) {
    if (other == instance) return t_clear;
    return t * (other < instance ? 1 + kCoincidence : 1 - kCoincidence);
  }
}

// A ray, and what it has met so far.
struct RayQuery {
  // A search for the closest hit ends it at `hit`.
  Ray ray;
  Hit hit;
  // A shadow's ray takes any hit that stops the light. Those that blend lower its transmittance.
  bool is_shadow;
  float transmittance;
  // False for a lane that has no ray, and once a shadow's is stopped.
  bool is_active;
  // Whether it starts at the sensor's origin.
  bool from_origin;
  Optional<PeeledLayer> peeled;

  static RayQuery closest(Ray ray, Hit hit, bool is_active, bool from_origin,
                          Optional<PeeledLayer> peeled) {
    return { ray, hit, false, 1, is_active, from_origin, peeled };
  }
  static RayQuery shadow(Ray ray, bool is_active) {
    return { ray, Hit(), true, 1, is_active, false, none };
  }
}

// For the BVHs over instances. See triangle_stack.
static BvhStack instance_stack;

struct Tracer {
  Features features;
  FootprintLists lists;
  StructuredBuffer<uint> counts;
  StructuredBuffer<Footprint> sorted;  // The sensor's lists alone.
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<Primitive> primitives;
  StructuredBuffer<float4> moving_bvh;  // Only for ray queries.
  Assets assets;
  Scenery scenery;

  [ForceInline]
  Primitive in_slot(uint world, uint slot) { return primitives[world * lists.slots + slot]; }

  // These two take a Hit's primitive.
  [ForceInline]
  Primitive primitive(uint world, uint id) {
    if (features.has(Feature.FixedTree) && id >= Hit.kInTree)
      return scenery.primitive(world, id - Hit.kInTree, assets.materials);
    return in_slot(world, id);
  }
  [ForceInline]
  uint instance_of(uint world, uint id) {
    if (!features.has(Feature.FixedTree) || id == kNoIndex) return id;
    return id >= Hit.kInTree ? id - Hit.kInTree : in_slot(world, id).instance();
  }

  // The part of a ray, which ends at `hit`, in which a primitive would be seen in its place.
  [ForceInline]
  Ray part_to_beat(uint world, Ray ray, Hit hit, uint id) {
    bool wins_tie = instance_of(world, id) < instance_of(world, hit.primitive);
    ray.t_max *= wins_tie ? 1 + kCoincidence : 1 - kCoincidence;
    return ray;
  }

  // Of the sensor's rays through these pixels.
  [ForceInline]
  RayPacket tile_packet(uint world, uint2 first, uint2 last) {
    RayPacket packet = { CellRange(first, last) };
    if (!kUseWaves)
      packet.fill_cache(sorted, world * lists.capacity,
                        counts[lists.count_index(world, kSensorList)]);
    return packet;
  }

  // For a whole wave. Finds what is closer than the query's hit. Behind a peeled layer that
  // includes what was rasterised, of which only the front is known. With `defers`, it leaves out
  // the meshes that it returns.
  [ForceInline]
  DeferredMeshes closest_hit(uint world, uint lane, RayPacket packet, CellRange cell, bool defers,
                             inout RayQuery query) {
    DeferredMeshes deferred = { cell.first };
    uint start = world * lists.capacity, count = counts[lists.count_index(world, kSensorList)];
    uint rasterized = 0;
    if (features.has(Feature.Rasterizing) && query.peeled.hasValue)
      rasterized = counts[lists.rasterized_count_index(world)];
    if (features.has(Feature.RayQueries)) count = 0;
    for (uint done = 0; done < count || rasterized != 0; done += kLanes) {
      if (done >= count) {  // Go on at the list's back.
        start += lists.capacity - rasterized - done;
        count = done + rasterized;
        rasterized = 0;
      }
      for (uint mask = packet.overlap_mask(sorted, start, count, done, lane); mask != 0;
           mask &= mask - 1) {
        uint index = start + done + firstbitlow(mask);
        Footprint footprint = sorted[index];
        bool is_hidden = footprint.t_min() > query.ray.t_max;
        // The rest of these 32 are no closer. A wave would only diverge over that.
        if (!kUseWaves && is_hidden) break;
        if (query.is_active & footprint.overlaps(cell) & !is_hidden)
          visit_footprint(world, footprint, index, defers, query, deferred);
      }
    }
    search_trees(world, query);
    return deferred;
  }

  // For a whole wave. Finds what stops the light along a shadow's ray. `defers` is as above.
  [ForceInline]
  DeferredMeshes occlude(uint world, uint lane, ViewLight light, bool defers,
                         inout RayQuery query) {
    uint2 cell;
    float t_from_light;
    if (features.has(Feature.LocalLights) && light.kind() != LightKind.Directional) {
      cell = spherical_cell(mul(light.grid_from_view(), -query.ray.direction));
      t_from_light = query.ray.t_max;
    } else {
      float3 p = mul(light.grid_from_view(), query.ray.origin);
      cell = parallel_cell(p.yz);
      t_from_light = p.x;
    }
    RayPacket packet = RayPacket.around(cell, query.is_active);
    let own_cell = CellRange(cell, cell);
    DeferredMeshes deferred = { own_cell.first };
    uint list = 1 + light.shadow_list();
    uint start = lists.start(world, list), count = counts[lists.count_index(world, list)];
    for (uint done = 0; done < count; done += kLanes) {
      for (uint mask = packet.overlap_mask(footprints, start, count, done, lane); mask != 0;
           mask &= mask - 1) {
        uint index = start + done + firstbitlow(mask);
        Footprint footprint = footprints[index];
        if (query.is_active & footprint.overlaps(own_cell) & !(footprint.t_min() > t_from_light))
          visit_footprint(world, footprint, index, defers, query, deferred);
      }
    }
    search_trees(world, query);
    if (!query.is_active) deferred.clear();
    return deferred;
  }

  [ForceInline]
  void visit_footprint(uint world, Footprint footprint, uint index, bool defers,
                       inout RayQuery query, inout DeferredMeshes deferred) {
    Primitive primitive = in_slot(world, footprint.slot());
    if (defers && features.has(Shape.Mesh) && footprint.is_deferred()) {
      Ray local = primitive.to_object(query.ray, query.from_origin);
      local.t_max *= 1 + kCoincidence;
      if (BvhWalk.of(local).enters(assets.meshes[primitive.mesh()].bvh, primitive.first_record()))
        deferred.add(index);
      return;
    }
    bool may_have_alpha =
        features.has(Feature.CutOuts) || (query.is_shadow && features.has(Feature.Blending));
    visit(world, footprint.slot(), primitive, may_have_alpha && footprint.has_alpha(),
          !defers || may_have_alpha, query);
  }

  // The world's own BVH, if it has one, and then the fixed tree.
  [ForceInline]
  void search_trees(uint world, inout RayQuery query) {
    bool has_own = features.has(Feature.RayQueries) && !query.is_shadow;
    uint end = features.has(Feature.FixedTree) ? 2 : 1;
    for (uint tree = has_own ? 0 : 1; tree < end && query.is_active; ++tree) {
      bool is_fixed = !has_own || tree == 1;
      Ray ray = is_fixed ? scenery.to_tree(world, query.ray) : query.ray;
      if (!query.is_shadow) {
        float distance = scenery.views[world].tree_distance;
        if (distance == kInfinity) return;
        ray.t_min = max(ray.t_min, (distance - length(query.ray.origin)) * (1 - kDistanceSlack) *
                                       rsqrt(dot(ray.direction, ray.direction)));
        ray.t_max *= 1 + kCoincidence;
      }
      let bvh = is_fixed ? scenery.fixed_bvh : moving_bvh;
      uint first_record = is_fixed ? 0 : first_tree_record(world, lists.slots);
      var walk = BvhWalk.of(ray);
      if (walk.enters(bvh, first_record)) walk.start(first_record, instance_stack);
      while (!walk.current.is_null()) {
        while (walk.current.is_node()) walk.visit_node(bvh, !query.is_shadow, instance_stack);
        if (walk.current.is_null()) break;
        uint index = leaf_index(bvh, walk.current);
        walk.pass_item(instance_stack);
        if (is_fixed && !scenery.is_met(world, index, query.is_shadow)) continue;
        uint id = is_fixed ? Hit.kInTree + index : index;
        Primitive met =
            is_fixed ? scenery.primitive(world, index, assets.materials) : in_slot(world, index);
        visit(world, id, met,
              assets.materials.has_alpha(features, world, met.material(), query.is_shadow), true,
              query);
        walk.t_max = query.ray.t_max * (1 + kCoincidence);
        if (!query.is_active) walk.stop();
      }
    }
  }

  // Unless `may_be_mesh`, it has no code for one.
  [ForceInline]
  void visit(uint world, uint id, Primitive primitive, bool has_alpha, bool may_be_mesh,
             inout RayQuery query) {
    Ray ray = query.is_shadow ? query.ray : part_to_beat(world, query.ray, query.hit, id);
    if (query.peeled.hasValue)
      ray.t_min = max(ray.t_min, query.peeled.value.t_min(primitive.instance()));
    Ray local = primitive.to_object(ray, query.from_origin);
    bool cull = features.has(Feature.CullBackfaces), is_shadow = query.is_shadow;
    uint face = 0;
    for (;;) {
      bool found =
          may_be_mesh && primitive.shape().is(Shape.Mesh)
              ? intersect_bvh(assets.meshes[primitive.mesh()].bvh, primitive.first_record(), local,
                              cull && !is_shadow, !is_shadow, is_shadow && !has_alpha, face)
              : intersect_shape(primitive.shape(), primitive.shape_parameters(), local, cull, face);
      if (!found) return;
      if (!has_alpha) break;
      let material = assets.materials.resolve(features, world, primitive.material());
      float alpha =
          assets.alpha_at(features, world, primitive, material, face, ray.at(local.t_max));
      if (!material.cuts_out(alpha)) {
        if (!is_shadow || !features.has(Feature.Blending)) break;
        query.transmittance *= 1 - material.opacity(alpha);
        if (query.transmittance < kMinTransmittance) break;
        // Through an edge, the ray hits both of its triangles.
        local.t_max += local.t_max * kCoincidence + primitive.error_bound();
      }
      local.t_min = max(next_float_up(local.t_max), 1e-30);
      local.t_max = ray.t_max;
    }
    if (is_shadow) {
      query.transmittance = 0;
      query.is_active = false;
    } else {
      query.ray.t_max = local.t_max;
      query.hit = { id, face };
    }
  }
}
