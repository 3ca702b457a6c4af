// The integrator, and a frame's last step: finds the direct light at what each of a sensor's rays
// hits, and writes the outputs. It casts whatever rays the passes before it have not.

import brdf;
import footprint;
import lights;
import materials;
import outputs;
import packet;
import sample;
import scene;
import sensor;
import tracer;
import view;
import visibility;
import wave;

// What `draw` reads and writes.
struct Frame {
  Outputs outputs;
  VisibilityBuffer visibility;
  ShadowMasks masks;
  StructuredBuffer<ViewLight> view_lights;
  StructuredBuffer<Instance> instances;
}

extension PixelSample {
  // Writes what needs no surface, and says whether the ray has a return.
  [ForceInline]
  bool write_hit(Frame frame) {
    Outputs outputs = frame.outputs;
    uint64_t index = sensor.index_of(world, pixel);
    float t = hit.exists() ? ray.t_max : 0;
    float range_per_t = sensor.is_linear() ? length(ray.direction) : 1;
    if (sensor.has(Feature.Noise) && hit.exists())
      t = noisy_range(sensor, t * range_per_t, world, views[world].frame_number, ray_index()) /
          range_per_t;
    bool is_final = sensor.has(Feature.FinalDistances);
    if (sensor.has(Feature.Depth) && !is_final)
      outputs.depth[index] = sensor.is_linear() || t == 0 ? t : -t * ray.direction.z;
    if (sensor.has(Feature.Range) && !(is_final && sensor.has(Feature.Lidar)))
      outputs.range[index] = t == 0 ? 0 : t * range_per_t;
    if (sensor.has(Feature.Points))
      outputs.points[index] = t == 0 ? float3(0) : lidar_ray(sensor, world, ray_index()).at(t);
    if (sensor.has(Feature.Instance)) outputs.instance[index] = int(instance());
    if (sensor.has(Feature.Label))
      outputs.label[index] = hit.exists() ? frame.instances[instance()].label : -1;
    return t != 0;
  }

  [ForceInline]
  void write_surface(Outputs outputs, Surface surface, bool has_return) {
    uint64_t index = sensor.index_of(world, pixel);
    if (sensor.has(Feature.Albedo)) write_color(sensor, outputs.albedo, index, surface.albedo);
    // At a silhouette, a shading normal can face away.
    float3 n = dot(surface.shading_normal, ray.direction) < 0 ? surface.shading_normal
                                                              : surface.geometric_normal;
    if (sensor.has(Feature.Normal))
      outputs.normal[index] = hit.exists() ? views[world].world_from_view.rotate(n) : float3(0);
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

  // For a whole wave. The share of a light that is stopped along a shadow's ray.
  [ForceInline]
  float occlusion(Frame frame, uint lane, ViewLight light, Ray shadow_ray, bool is_reached) {
    if (sensor.has(Feature.ShadowMasks)) {
      if (!is_reached) return 0;
      uint64_t at = frame.masks.index_of(sensor, picture(), light.shadow_list(), pixel);
      return float(frame.masks.shadow_masks[at] >> lane & 1);
    }
    var query = RayQuery.shadow(shadow_ray, is_reached);
    tracer.occlude(world, lane, light, false, query);
    return 1 - query.transmittance;
  }

  // For a whole wave. The light that comes back along the ray: emitted, ambient, and direct from
  // each light.
  [ForceInline]
  [constref]
  float3 radiance(Frame frame, uint lane, Surface surface) {
    bool is_lit = hit.exists() && !(sensor.has(Feature.Unlit) && surface.shading == Shading.Unlit);
    float3 L = is_lit ? surface.emitted_and_ambient(views[world].ambient.rgb) : surface.albedo;
    if (!hit.exists()) L = background();
    if (!any_lane(is_lit)) return L;

    float3 p = sensor.has(Feature.Shadows) && is_lit ? shadow_origin(surface) : ray.end();
    float3 wo = -fast_normalize(ray.direction);
    uint first = world * tracer.lists.light_capacity, end = first + views[world].light_count;
    for (uint i = first; i < end; ++i) {
      ViewLight light = frame.view_lights[i];
      LightSample sample = light.sample_li(sensor.features, p);
      bool is_reached =
          is_lit & (dot(surface.shading_normal, sample.wi) > 0) & (sample.falloff > 0);
      float3 Ld = float3(0);
      if (is_reached)
        Ld = reflected_light(sensor.features, surface, light, sample.wi, wo) * sample.falloff;
      if (sensor.has(Feature.Shadows) && light.shadow_list() != kNoIndex) {
        Ray shadow_ray = { p, sample.wi, 0, sample.distance };
        Ld *= 1 - light.shadow_strength() * occlusion(frame, lane, light, shadow_ray, is_reached);
      }
      L += Ld;
    }
    return L;
  }
}

// Takes one lane's ray through what blends. Every method is for a whole wave.
struct Layers {
  // All lanes have one or none. `transmittance` is what is left after it, and 0 if the ray has
  // ended.
  Optional<PeeledLayer> peeled = none;
  float transmittance = 1;

  // Makes the hit the peeled layer; or leaves none, once no ray of the wave goes on.
  [ForceInline]
  [mutating]
  void peel(PixelSample sample, Surface surface, float opacity) {
    transmittance *= 1 - opacity;
    if (transmittance < kMinTransmittance) transmittance = 0;
    PeeledLayer layer = {};
    if (transmittance != 0) {
      // It never goes back, so no surface can come twice.
      float t = peeled.hasValue ? max(peeled.value.t, sample.ray.t_max) : sample.ray.t_max;
      float depth_per_t = max(-dot(surface.geometric_normal, sample.ray.direction), 1e-3);
      layer = { sample.instance(), t, t + sample.ray_epsilon() / depth_per_t };
    }
    peeled = none;
    if (any_lane(transmittance != 0)) peeled = layer;
  }

  // The pixel's samples come in order, and `mean` gathers their colours. A call draws one surface,
  // and says whether the sample is done: its ray goes on through what blends, for its colour alone.
  [ForceInline]
  [mutating]
  bool draw(Frame frame, inout PixelSample sample, uint lane, RayPacket packet, inout float3 mean) {
    Sensor sensor = sample.sensor;
    bool blends = sensor.has(Feature.Blending);
    if (!blends) peeled = none;
    if (!peeled.hasValue) transmittance = 1;
    sample.start();
    if (sensor.has(Feature.Refilling) && !peeled.hasValue) {
      sample.load_hit(frame.visibility);
    } else {
      sample.find_hit(lane, packet, transmittance != 0, peeled, false);
    }
    bool is_first = sample.number == 0 && !peeled.hasValue;
    bool writes = is_first && sample.is_in_picture();
    bool has_return = writes && sample.write_hit(frame);
    bool has_color = sensor.has(Feature.Color);
    if (!has_color && !sensor.has(Feature.Albedo) && !sensor.has(Feature.Normal) &&
        !sensor.has(Feature.Intensity)) {
      return true;
    }
    Surface surface = sample.surface_at_hit();
    if (writes) sample.write_surface(frame.outputs, surface, has_return);
    if (!has_color) return true;

    if (is_first) mean = float3(0);
    float weight = sensor.sample_weight(sample.number) * transmittance;
    if (blends) {
      float opacity = sample.hit.exists() && weight != 0 ? surface.opacity : 1;
      weight *= opacity;
      peel(sample, surface, opacity);
    }
    if (sensor.sample_weight(sample.number) != 0)
      mean += saturate(sample.radiance(frame, lane, surface)) * weight;
    if (peeled.hasValue) return false;
    if (sample.number + 1 == sensor.samples() && sample.is_in_picture())
      write_color(sensor, frame.outputs.color, sensor.index_of(sample.world, sample.pixel), mean);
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
void draw(uint3 id: SV_DispatchThreadID, uint3 group: SV_GroupID, uint3 thread: SV_GroupThreadID,
          uniform uint tiles, uniform Sensor sensor, uniform Tracer tracer, uniform Frame frame,
          StructuredBuffer<View> views) {
  uint world = id.x;
  uint2 tile_size = sensor.tile_size();
  uint2 corner = uint2(group.y * tiles, from_first_lane(id.z)) * tile_size;
  if (any(corner >= sensor.size) || views[world].status == ViewStatus.Masked) return;

  PixelSample sample = { sensor, tracer, views, world, uint2(0), 0 };
  if (sensor.has(Feature.Refilling))
    frame.visibility.prefetch(sensor, sample.picture(), corner, tiles, thread.y);
  Layers layers = {};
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
    uint lane = turn + thread.y;
    sample.pixel = first + sensor.place_in_tile(lane);
    bool is_done = true;
    if (kUseWaves || sample.is_in_picture())
      is_done = layers.draw(frame, sample, lane, packet, means[turn]);
    done += uint(is_done);
  }
}
