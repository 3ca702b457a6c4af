// Completes the visibility buffer: finds what each of a sensor's rays hits before anything that was
// rasterised.

import footprint;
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

// A world has a picture for each sample.
struct SensorRays : IRaySource {
  static const bool kIsShadow = false;

  Sensor sensor;
  Tracer tracer;
  VisibilityBuffer visibility;
  StructuredBuffer<View> views;

  uint pictures_per_world() { return sensor.samples(); }

  [ForceInline]
  PixelSample sample_of(PendingRay ray) {
    return { sensor, tracer, views, ray.world, ray.pixel, ray.picture };
  }

  [ForceInline]
  void prefetch(PendingRay ray, uint tiles, uint lane) {
    if (sensor.has(Feature.Rasterizing))
      visibility.prefetch(sensor, sample_of(ray).picture(), ray.pixel, tiles, lane);
  }

  [ForceInline]
  void begin(inout PendingRay ray, uint lane) {
    PixelSample sample = sample_of(ray);
    sample.start();
    bool was_rasterized = sensor.has(Feature.Rasterizing) &&
                          tracer.counts[tracer.lists.rasterized_count_index(ray.world)] != 0;
    if (was_rasterized) sample.load_hit(visibility);
    uint rasterized = sample.hit.primitive;
    uint2 corner = ray.pixel - sensor.place_in_tile(lane);
    RayPacket packet = tracer.tile_packet(ray.world, corner, corner + sensor.tile_size() - 1);
    ray.meshes = sample.find_hit(lane, packet, true, none, true);
    if (sample.is_in_picture() && (!was_rasterized || sample.hit.primitive != rasterized))
      visibility.store(sensor.features, sample.index(), sample.hit, sample.ray.t_max);
  }

  [ForceInline]
  bool take_mesh(inout PendingRay pending, out uint slot, out Ray ray) {
    PixelSample sample = sample_of(pending);
    sample.start();
    sample.hit = visibility.load(sensor.features, sample.index(), sample.ray);
    let footprint = pending.meshes.take(tracer.sorted, sample.ray.t_max);
    slot = footprint.hasValue ? footprint.value.slot() : 0;
    ray = tracer.part_to_beat(pending.world, sample.ray, sample.hit, slot);
    return footprint.hasValue;
  }

  [ForceInline]
  void note_hit(PendingRay ray, Hit hit, float t) {
    visibility.store(sensor.features, sample_of(ray).index(), hit, t);
  }
}

[shader("compute")]
[numthreads(1, kLanes, kWaves)]
void trace(uint3 group: SV_GroupID, uint3 thread: SV_GroupThreadID, uniform Strips strips,
           uniform SensorRays rays, uniform WorkQueue queue) {
  trace_with_refilling(rays, rays.sensor, rays.tracer, queue, strips, group.x, thread.z, thread.y);
}
