// The integrator, and a frame's last step: casts each of a sensor's rays, finds the direct light at
// what it hits, and writes the outputs.

import brdf;
import footprint;
import interaction;
import lights;
import materials;
import outputs;
import scene;
import sensor;
import tracer;
import view;
import wave;

// One lane's ray. Every method is for a whole wave.
struct PixelSample {
  Sensor sensor;
  Tracer tracer;
  StructuredBuffer<View> views;
  uint world;
  uint lane;
  uint2 pixel;
  uint number;  // Among the pixel's samples.

  Ray ray;
  Hit hit;
  // All lanes have one or none. `transmittance` is what is left after it, and 0 if the ray has
  // ended.
  Optional<PeeledLayer> peeled;
  float transmittance;

  bool is_in_picture() { return all(pixel < sensor.size); }
  bool has_hit() { return hit.instance != kNoIndex; }
  uint ray_index() { return pixel.y * sensor.size.x + pixel.x; }
  // In an array of pictures.
  uint64_t index_in(uint picture) {
    return uint64_t(picture) * (sensor.size.x * sensor.size.y) + ray_index();
  }
  Primitive primitive() {
    return tracer.primitives[world * tracer.lists.instance_capacity + hit.instance];
  }

  [ForceInline]
  Ray camera_ray_at(float2 offset) {
    return camera_ray(sensor, views[world].lens,
                      float2(pixel) + sensor.sample_offset(number) + offset);
  }

  // What was rasterised is the hit to beat.
  [ForceInline]
  [mutating]
  void start_from(Fragment fragment) {
    float depth = 1 / fragment.inverse_depth();
    if (depth >= ray.t_max) return;
    let ids = TriangleIds(tracer.lists.instance_capacity);
    ray.t_max = depth;
    hit = { ids.instance(fragment.triangle_id()), ids.triangle(fragment.triangle_id()) };
  }

  [ForceInline]
  [mutating]
  void trace(RayPacket packet, StructuredBuffer<Fragment> visibility) {
    hit = { kNoIndex, 0 };
    bool is_active = is_in_picture() && transmittance != 0;
    if (sensor.has(Feature.Lidar)) {
      ray = swept_ray(sensor, views[world].sweep, world, is_active ? ray_index() : 0);
    } else {
      ray = camera_ray_at(float2(0));
    }
    uint2 cell = pixel;
    if (!sensor.is_linear()) {
      is_active &= isfinite(ray.direction.x);
      cell = spherical_cell(sensor.has(Feature.Lidar) ? ray.direction
                                                      : mul(kGridFromCamera, ray.direction));
      packet = RayPacket.around(cell, is_active);
    }
    if (sensor.has(Feature.Rasterizing) && is_active && !peeled.hasValue &&
        tracer.counts[tracer.lists.rasterized_count_index(world)] != 0) {
      start_from(visibility[index_in(world * sensor.samples() + number)]);
    }
    tracer.closest_hit(sensor.features, world, lane, packet, CellRange(cell, cell), is_active,
                       sensor.has_one_origin(), peeled, ray, hit);
  }

  // How far from the hit a point is sure to be off its surface, in metres.
  [ForceInline]
  float ray_epsilon() {
    return primitive().error_bound() + max_component(abs(ray.end())) / (1 << 15);
  }

  // Makes the hit the peeled layer; or leaves none, once no ray of the wave goes on.
  [ForceInline]
  [mutating]
  void peel(Surface surface, float opacity) {
    transmittance *= 1 - opacity;
    if (transmittance < kMinTransmittance) transmittance = 0;
    PeeledLayer layer = {};
    if (transmittance != 0) {
      // It never goes back, so no surface can come twice.
      float t = peeled.hasValue ? max(peeled.value.t, ray.t_max) : ray.t_max;
      float depth_per_t = max(-dot(surface.geometric_normal, ray.direction), 1e-3);
      layer = { hit.instance, t, t + ray_epsilon() / depth_per_t };
    }
    peeled = none;
    if (any_lane(transmittance != 0)) peeled = layer;
  }

  [ForceInline]
  Ray differential(float2 step) {
    if (sensor.has(Feature.Lidar)) return {};
    // The first sample stands for the whole pixel in the other outputs.
    if (sensor.has(Feature.Supersampling) && number != 0) step /= sensor.supersampling;
    Ray neighbour = camera_ray_at(step);
    return { neighbour.origin - ray.origin, neighbour.direction - ray.direction, 0, 0 };
  }

  [ForceInline]
  Surface surface_at_hit() {
    if (!has_hit()) return {};
    RayDifferentials differentials = {};
    if (sensor.has(Feature.Mipmaps) || sensor.has(Feature.DetailMaps))
      differentials = { differential(float2(1, 0)), differential(float2(0, 1)) };
    return tracer.assets.surface_at(sensor.features, world, primitive(), hit.face, ray,
                                    differentials);
  }

  // Writes what needs no surface, and says whether the ray has a return.
  [ForceInline]
  bool write_hit(Outputs outputs) {
    uint64_t index = index_in(world);
    float t = has_hit() ? ray.t_max : 0;
    float range_per_t = sensor.is_linear() ? length(ray.direction) : 1;
    if (sensor.has(Feature.Noise) && has_hit())
      t = noisy_range(sensor, t * range_per_t, world, views[world].frame_number, ray_index()) /
          range_per_t;
    if (sensor.has(Feature.Depth))
      outputs.depth[index] = sensor.is_linear() || t == 0 ? t : -t * ray.direction.z;
    if (sensor.has(Feature.Range)) outputs.range[index] = t == 0 ? 0 : t * range_per_t;
    if (sensor.has(Feature.Points))
      outputs.points[index] = t == 0 ? float3(0) : lidar_ray(sensor, world, ray_index()).at(t);
    if (sensor.has(Feature.Instance)) outputs.instance[index] = int(hit.instance);
    if (sensor.has(Feature.Label)) outputs.label[index] = has_hit() ? primitive().label() : -1;
    return t != 0;
  }

  [ForceInline]
  void write_surface(Outputs outputs, Surface surface, bool has_return) {
    uint64_t index = index_in(world);
    if (sensor.has(Feature.Albedo)) write_color(sensor, outputs.albedo, index, surface.albedo);
    // At a silhouette, a shading normal can face away.
    float3 n = dot(surface.shading_normal, ray.direction) < 0 ? surface.shading_normal
                                                              : surface.geometric_normal;
    if (sensor.has(Feature.Normal))
      outputs.normal[index] = has_hit() ? views[world].world_from_view.rotate(n) : float3(0);
    if (sensor.has(Feature.Intensity)) {  // Lambert's law, with the mean of the albedo's channels.
      outputs.intensity[index] =
          has_return ? saturate(dot(surface.albedo, float3(-dot(n, ray.direction) / 3))) : 0;
    }
  }

  [ForceInline]
  float3 background() {
    if (views[world].status == ViewStatus.Invalid ||
        (!sensor.is_linear() && !isfinite(ray.direction.x)))
      return float3(0);
    float3 sky = views[world].sky.rgb;
    if (sensor.has(Feature.SkyMap) && views[world].sky_texture != kNoIndex) {
      float3 w = views[world].world_from_view.rotate(normalize(ray.direction));
      sky *= tracer.assets.textures.sample_environment(views[world].sky_texture, w);
    }
    return sky;
  }

  // The light that comes back along the ray: emitted, ambient, and direct from each light.
  [ForceInline]
  float3 radiance(Surface surface, StructuredBuffer<ViewLight> lights) {
    bool is_lit = has_hit() && !(sensor.has(Feature.Unlit) && surface.shading == Shading.Unlit);
    float3 L = is_lit ? surface.emitted_and_ambient(views[world].ambient.rgb) : surface.albedo;
    if (!has_hit()) L = background();
    if (!any_lane(is_lit)) return L;

    float3 p = ray.end(), wo = -normalize(ray.direction);
    if (sensor.has(Feature.Shadows) && is_lit) p += surface.geometric_normal * ray_epsilon();
    uint first = world * tracer.lists.light_capacity, end = first + views[world].light_count;
    for (uint i = first; i < end; ++i) {
      ViewLight light = lights[i];
      LightSample sample = light.sample_li(sensor.features, p);
      bool is_reached =
          is_lit & (dot(surface.shading_normal, sample.wi) > 0) & (sample.falloff > 0);
      float3 Ld = float3(0);
      if (is_reached)
        Ld = reflected_light(sensor.features, surface, light, sample.wi, wo) * sample.falloff;
      if (sensor.has(Feature.Shadows) && light.shadow_list() != kNoIndex) {
        Ray shadow_ray = { p, sample.wi, 0, sample.distance };
        Ld *= 1 - light.shadow_strength() *
                      tracer.occlusion(sensor.features, world, lane, light, shadow_ray, is_reached);
      }
      L += Ld;
    }
    return L;
  }

  // The pixel's samples come in order, and `mean` gathers their colours. A call draws one surface,
  // and says whether the sample is done: its ray goes on through what blends, for its colour alone.
  [ForceInline]
  [mutating]
  bool draw(RayPacket packet, StructuredBuffer<Fragment> visibility,
            StructuredBuffer<ViewLight> lights, Outputs outputs, inout float3 mean) {
    bool blends = sensor.has(Feature.Blending);
    if (!blends) peeled = none;
    if (!peeled.hasValue) transmittance = 1;
    trace(packet, visibility);
    bool is_first = number == 0 && !peeled.hasValue;
    bool writes = is_first && is_in_picture();
    bool has_return = writes && write_hit(outputs);
    bool has_color = sensor.has(Feature.Color);
    if (!has_color && !sensor.has(Feature.Albedo) && !sensor.has(Feature.Normal) &&
        !sensor.has(Feature.Intensity)) {
      return true;
    }
    Surface surface = surface_at_hit();
    if (writes) write_surface(outputs, surface, has_return);
    if (!has_color) return true;

    if (is_first) mean = float3(0);
    float weight = sensor.sample_weight(number) * transmittance;
    if (blends) {
      float opacity = has_hit() && weight != 0 ? surface.opacity : 1;
      weight *= opacity;
      peel(surface, opacity);
    }
    if (sensor.sample_weight(number) != 0) mean += saturate(radiance(surface, lights)) * weight;
    if (peeled.hasValue) return false;
    if (number + 1 == sensor.samples() && is_in_picture())
      write_color(sensor, outputs.color, index_in(world), mean);
    return true;
  }
}

// Without waves, one thread takes a tile's pixels in turn.
static const uint kThreadsPerTile = kUseWaves ? kLanes : 1;
static const uint kTurns = kLanes / kThreadsPerTile;

// A wave draws a strip of `tiles` tiles, each 8 x 4 pixels, or 32 x 1 in a picture that is lower.
// Threads are a world, the lanes of each strip across the picture, and a row of strips. The world
// comes first, since only that axis can be so long.
[shader("compute")]
[numthreads(1, kThreadsPerTile, 4)]
void draw(uint3 id: SV_DispatchThreadID, uniform uint tiles, uniform Sensor sensor,
          uniform Tracer tracer, uniform Outputs outputs, StructuredBuffer<View> views,
          StructuredBuffer<ViewLight> view_lights, StructuredBuffer<Fragment> visibility) {
  uint world = id.x;
  bool is_flat = sensor.has(Feature.FlatTiles);
  uint2 tile_size = is_flat ? uint2(kLanes, 1) : uint2(8, 4);
  uint2 corner = uint2(id.y / kThreadsPerTile * tiles, id.z) * tile_size;
  if (any(corner >= sensor.size) || views[world].status == ViewStatus.Masked) return;

  PixelSample sample = { sensor, tracer, views, world, 0, uint2(0), 0, {}, {}, none, 1 };
  float3 means[kTurns];
  uint steps = min(tiles, (sensor.size.x - corner.x - 1) / tile_size.x + 1) * sensor.samples();
  uint2 first = corner;
  RayPacket packet = { CellRange(first, first) };
  // Tiles, samples and layers share a loop, since one more level of loops takes NVRTC minutes to
  // compile.
  for (uint done = 0; done < steps * kTurns;) {
    uint step = done / kTurns, turn = done % kTurns;
    if (turn == 0) {
      first.x = corner.x + step / sensor.samples() * tile_size.x;
      sample.number = step % sensor.samples();
      if (sensor.is_linear()) packet = tracer.tile_packet(world, first, first + tile_size - 1);
    }
    sample.lane = turn + id.y % kThreadsPerTile;
    sample.pixel =
        first + (is_flat ? uint2(sample.lane, 0) : uint2(sample.lane % 8, sample.lane / 8));
    bool is_done = true;
    if (kUseWaves || sample.is_in_picture())
      is_done = sample.draw(packet, visibility, view_lights, outputs, means[turn]);
    done += uint(is_done);
  }
}
