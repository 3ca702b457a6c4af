// Finds which of the visibility buffer's hits are in each light's shadow.

import footprint;
import lights;
import materials;
import packet;
import refill;
import sample;
import scene;
import sensor;
import tracer;
import view;
import visibility;
import wave;
import work_queue;

// `draw` may round a cosine the other way, and must find a mask wherever it sees light.
static const float kLeastCosine = -1e-3;

// A world has a picture for each sample and shadow list. No lights share a list.
struct ShadowRays : IRaySource {
  static const bool kIsShadow = true;

  Sensor sensor;
  Tracer tracer;
  VisibilityBuffer visibility;
  ShadowMasks masks;
  StructuredBuffer<View> views;
  StructuredBuffer<ViewLight> view_lights;

  uint pictures_per_world() { return sensor.samples() * masks.shadow_lists; }
  [ForceInline]
  uint list_of(PendingRay ray) { return ray.picture / sensor.samples(); }
  [ForceInline]
  PixelSample sample_of(PendingRay ray) {
    return { sensor, tracer, views, ray.world, ray.pixel, ray.picture % sensor.samples() };
  }
  [ForceInline]
  uint64_t mask_index(PendingRay ray) {
    return masks.index_of(sensor, sample_of(ray).picture(), list_of(ray), ray.pixel);
  }
  [ForceInline]
  Ray ray_to_light(PendingRay ray, out float falloff) {
    LightSample sample =
        view_lights[ray.shadow.light].sample_li(sensor.features, ray.shadow.origin);
    falloff = sample.falloff;
    return { ray.shadow.origin, sample.wi, 0, sample.distance };
  }

  [ForceInline]
  void prefetch(PendingRay ray, uint tiles, uint lane) {
    visibility.prefetch(sensor, sample_of(ray).picture(), ray.pixel, tiles, lane);
  }

  [ForceInline]
  void begin(inout PendingRay ray, uint lane) {
    PixelSample sample = sample_of(ray);
    if (list_of(ray) >= views[ray.world].shadow_light_count ||
        sensor.sample_weight(sample.number) == 0) {
      return;
    }
    sample.start();
    sample.load_hit(visibility);
    if (!any_lane(sample.hit.exists())) return;
    ray.shadow.light = ray.world * tracer.lists.light_capacity;
    while (view_lights[ray.shadow.light].shadow_list() != list_of(ray)) ++ray.shadow.light;

    Surface surface =
        sample.surface_at_hit(sensor.has(Feature.DetailMaps) ? 1 << uint(Map.Normal) : 0);
    if (sample.hit.exists()) ray.shadow.origin = sample.shadow_origin(surface);
    float falloff;
    Ray shadow_ray = ray_to_light(ray, falloff);
    bool is_reached = sample.hit.exists() & (falloff > 0) &
                      (dot(surface.shading_normal, shadow_ray.direction) > kLeastCosine);
    var query = RayQuery.shadow(shadow_ray, is_reached);
    ray.meshes = tracer.occlude(ray.world, lane, view_lights[ray.shadow.light], true, query);
    uint mask = ballot(!query.is_active);
    if (lane == 0) masks.shadow_masks[mask_index(ray)] = mask;
  }

  [ForceInline]
  bool take_mesh(inout PendingRay pending, out uint slot, out Ray ray) {
    float unused;
    ray = ray_to_light(pending, unused);
    let footprint = pending.meshes.take(tracer.footprints, kInfinity);
    slot = footprint.hasValue ? footprint.value.slot() : 0;
    return footprint.hasValue;
  }

  [ForceInline]
  void note_hit(PendingRay ray, Hit hit, float t) {
    InterlockedOr(masks.shadow_masks[mask_index(ray)], ShadowMasks.bit_of(sensor, ray.pixel));
  }
}

[shader("compute")]
[numthreads(1, kLanes, kWaves)]
void shadow(uint3 group: SV_GroupID, uint3 thread: SV_GroupThreadID, uniform Strips strips,
            uniform ShadowRays rays, uniform WorkQueue queue) {
  trace_with_refilling(rays, rays.sensor, rays.tracer, queue, strips, group.x, thread.z, thread.y);
}
