// One of a sensor's rays, and what it hits.

import footprint;
import interaction;
import materials;
import packet;
import scene;
import sensor;
import tracer;
import view;
import visibility;

// It is large, and on the CPU it would be copied for each call of a method that is neither inlined
// nor, if that branches, [constref].
struct PixelSample {
  Sensor sensor;
  Tracer tracer;
  StructuredBuffer<View> views;
  uint world;
  uint2 pixel;
  uint number;  // Among the pixel's samples.

  Ray ray = {};
  Hit hit = {};

  [ForceInline]
  bool is_in_picture() { return all(pixel < sensor.size); }
  [ForceInline]
  uint ray_index() { return pixel.y * sensor.size.x + pixel.x; }
  // Among those of all worlds and samples.
  [ForceInline]
  uint picture() {
    return sensor.has(Feature.Supersampling) ? world * sensor.samples() + number : world;
  }
  [ForceInline]
  uint64_t index() { return sensor.index_of(picture(), pixel); }
  [ForceInline]
  Primitive primitive() { return tracer.primitive(world, hit.primitive); }
  [ForceInline]
  uint instance() { return tracer.instance_of(world, hit.primitive); }

  [ForceInline]
  Ray camera_ray_at(float2 offset) {
    return camera_ray(sensor, views[world].lens,
                      float2(pixel) + sensor.sample_offset(number) + offset);
  }

  // Gives it its whole ray, and no hit.
  [ForceInline]
  [mutating]
  void start() {
    hit = {};
    if (sensor.has(Feature.Lidar)) {
      ray = swept_ray(sensor, views[world].sweep, world, is_in_picture() ? ray_index() : 0);
    } else {
      ray = camera_ray_at(float2(0));
    }
  }

  // Gives it the hit that an earlier pass has found.
  [ForceInline]
  [mutating]
  void load_hit(VisibilityBuffer visibility) {
    if (is_in_picture()) hit = visibility.load(sensor.features, index(), ray);
  }

  // For a whole wave, as Tracer.closest_hit is. Only a linear camera uses the tile's `packet`.
  [ForceInline]
  [mutating]
  DeferredMeshes find_hit(uint lane, RayPacket packet, bool is_active, Optional<PeeledLayer> peeled,
                          bool defers) {
    is_active &= is_in_picture();
    uint2 cell = pixel;
    if (!sensor.is_linear()) is_active &= isfinite(ray.direction.x);
    if (!sensor.is_linear() && !sensor.has(Feature.RayQueries)) {
      cell = spherical_cell(sensor.has(Feature.Lidar) ? ray.direction
                                                      : mul(kGridFromCamera, ray.direction));
      packet = RayPacket.around(cell, is_active);
    }
    var query = RayQuery.closest(ray, hit, is_active, sensor.has_one_origin(), peeled);
    let deferred = tracer.closest_hit(world, lane, packet, CellRange(cell, cell), defers, query);
    ray.t_max = query.ray.t_max;
    hit = query.hit;
    return deferred;
  }

  // How far from the hit a point is sure to be off its surface, in metres.
  [ForceInline]
  float ray_epsilon() {
    return primitive().error_bound() + max_component(abs(ray.end())) / (1 << 15);
  }

  [ForceInline]
  float3 shadow_origin(Surface surface) {
    return ray.end() + surface.geometric_normal * ray_epsilon();
  }

  [ForceInline]
  [constref]
  Ray differential(float2 step) {
    if (sensor.has(Feature.Lidar)) return {};
    // The first sample stands for the whole pixel in the other outputs.
    if (sensor.has(Feature.Supersampling) && number != 0) step /= sensor.supersampling;
    Ray neighbour = camera_ray_at(step);
    return { neighbour.origin - ray.origin, neighbour.direction - ray.direction, 0, 0 };
  }

  [ForceInline]
  [constref]
  Surface surface_at_hit(uint wanted_maps = ~0u) {
    if (!hit.exists()) return {};
    RayDifferentials differentials = {};
    if (sensor.has(Feature.Mipmaps) || sensor.has(Feature.DetailMaps))
      differentials = { differential(float2(1, 0)), differential(float2(0, 1)) };
    return tracer.assets.surface_at(sensor.features, world, primitive(), hit.face, ray,
                                    differentials, wanted_maps);
  }
}
