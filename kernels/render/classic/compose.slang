// A classic frame's last step: finds what MuJoCo's passes would have left at each sample of each
// pixel, and writes the outputs.

import backdrop;
import interaction;
import layers;
import outputs;
import queries;
import sensor;
import shading;
import shapes;
import stage;
import view;

// The standard pattern, from the pixel's centre, with Y down.
static const uint kSamples = 4;
static const float2 kSampleOffsets[kSamples] = { { -0.125, 0.375 }, { 0.375, 0.125 }, { -0.375, -0.125 }, { 0.125, -0.375 } };

Ray transformed(Transform transform, Ray ray) {
  return { transform.apply_point(ray.origin), transform.apply_vector(ray.direction), ray.t_min, ray.t_max };
}

// The same pixel in the mirror.
PixelRay reflected(PixelRay pixel, Transform reflection, float reflectance) {
  Transform turn = Transform.of(reflection.linear(), float3(0));
  return { transformed(reflection, pixel.ray),
           { transformed(turn, pixel.differentials.dx), transformed(turn, pixel.differentials.dy) },
           reflection.translation(),
           reflectance };
}

PixelRay pixel_ray(Sensor sensor, Lens lens, uint2 pixel) {
  Ray across = {}, down = {};
  float2 step = lens.inverse_focal_length * float2(1, -1);
  if (sensor.has(Feature.Orthographic)) {
    across.origin.x = step.x;
    down.origin.y = step.y;
  } else {
    across.direction.x = step.x;
    down.direction.y = step.y;
  }
  return { linear_ray(sensor, lens, float2(pixel)), { across, down }, float3(0), 1 };
}

struct Pixel {
  uint world;
  uint2 place;
  // In an array of pictures.
  uint64_t index;
  // The picture, and once a sample has hit the mirror, its image.
  Layer layers[2];
  bool has_image;
  Backdrop backdrop;

  bool reflects(Staging staging, ItemHit hit) {
    return hit.exists() && hit.slot == staging.stages[world].mirror && hit.face == kFaceZ &&
           staging.stages[world].settings.shows_reflections != 0;
  }

  [mutating]
  void enter_mirror(Staging staging) {
    if (has_image) return;
    has_image = true;
    uint mirror = staging.item_index(world, staging.stages[world].mirror);
    layers[1] = { reflected(layers[0].pixel, reflection_in(staging.items[mirror].mirror_plane()),
                            staging.items[mirror].surface.reflectance),
                  staging.candidates(world, kMirrorList, staging.sensor.size, place), false };
  }

  // Draws the sample at this offset from the centre. The mirror's image is added to its colour.
  [mutating]
  LayerSample draw(Shader shader, float2 offset, bool wants_color) {
    LayerSample sample = {};
    [loop]
    for (uint layer = 0; layer < 2; ++layer) {
      Ray ray = layers[layer].pixel.through(offset);
      if (layer != 0) ray.t_min = sample.t;
      float t_blending = !wants_color ? 0 : layer == 0 ? backdrop.reach_of(ray) : ray.t_max;
      LayerSample drawn = layers[layer].draw(shader, world, all(offset == 0) ? RayKind.Centre : RayKind.Sample, ray, t_blending);
      if (layer != 0) {
        sample.shade.color += saturate(drawn.blend.over(drawn.shade.color));
        break;
      }
      sample = drawn;
      if (!wants_color || !reflects(shader.staging, sample.hit)) break;
      enter_mirror(shader.staging);
    }
    return sample;
  }

  // With what lies behind it, and what blends over it.
  [mutating]
  float3 color_of(Shader shader, LayerSample sample, float2 offset) {
    Ray ray = layers[0].pixel.through(offset);
    ray.t_max = sample.t;
    float3 color = saturate(sample.shade.color);
    if (backdrop.hits_skybox(ray) || !sample.hit.exists())
      color = backdrop.sky_color(shader, world, layers[0].pixel, ray.t_max);
    float haze;
    if (backdrop.hits_haze(shader.staging, world, ray, layers[0].pixel.ray, haze)) {
      let stages = shader.staging.stages;
      color = lerp(color, fogged(stages[world].settings, stages[world].settings.haze_color, ray.t_max), haze);
    }
    return saturate(sample.blend.over(color));
  }

  // What blends has a label, although it has no depth.
  void write_labels(Staging staging, Outputs outputs) {
    Ray ray = layers[0].pixel.ray;
    bool unused = false;
    ItemHit hit = staging.closest_hit(world, layers[0].candidates, kAllItems, RayKind.Centre, ray, unused);
    uint item = staging.item_index(world, hit.slot);
    if (staging.sensor.has(Feature.Label)) outputs.label[index] = hit.exists() ? staging.items[item].label : -1;
    if (staging.sensor.has(Feature.Instance))
      outputs.instance[index] = hit.exists() ? int(staging.items[item].instance) : -1;
  }

  // `sample` is that at the centre.
  void write_surface(Staging staging, Outputs outputs, LayerSample sample) {
    Ray ray = layers[0].pixel.ray;
    ray.t_max = sample.t;
    bool is_hit = sample.hit.exists();
    if (staging.sensor.has(Feature.Albedo)) write_color(staging.sensor, outputs.albedo, index, sample.shade.albedo);
    if (staging.sensor.has(Feature.Normal)) {
      float3 n = safe_normalize(sample.shade.normal, -ray.direction);
      n = staging.views[world].world_from_view.rotate(dot(n, ray.direction) > 0 ? -n : n);
      outputs.normal[index] = is_hit ? n : float3(0);
    }
    if (staging.stages[world].settings.skybox_has_depth != 0) {
      float unused;
      if (backdrop.hits_skybox(ray)) is_hit = true;
      if (backdrop.hits_haze(staging, world, ray, layers[0].pixel.ray, unused)) is_hit = true;
    }
    float range_per_t = length(ray.direction), t = is_hit ? ray.t_max : 0;
    if (staging.sensor.has(Feature.Noise) && is_hit) {
      t = noisy_range(staging.sensor, t * range_per_t, world, staging.views[world].frame_number,
                      place.y * staging.sensor.size.x + place.x) / range_per_t;
    }
    if (staging.sensor.has(Feature.Depth)) outputs.depth[index] = t;
    if (staging.sensor.has(Feature.Range)) outputs.range[index] = t * range_per_t;
  }
}

// Threads are a world, a column and a row. All outputs but the colour come from the pixel's centre.
[shader("compute")]
[numthreads(1, 8, 8)]
void compose(uint3 id: SV_DispatchThreadID, uniform Shader shader, uniform Outputs outputs) {
  Sensor sensor = shader.staging.sensor;
  uint world = id.x;
  if (any(id.yz >= sensor.size) || shader.staging.views[world].status == ViewStatus.Masked) return;
  Pixel pixel;
  pixel.world = world;
  pixel.place = id.yz;
  pixel.index = (uint64_t(world) * sensor.size.y + id.z) * sensor.size.x + id.y;
  pixel.layers[0] = { pixel_ray(sensor, shader.staging.views[world].lens, id.yz),
                      shader.staging.candidates(world, kSensorList, sensor.size, id.yz), true };
  pixel.has_image = false;
  pixel.backdrop = Backdrop.of(shader, world);
  if (sensor.has(Feature.Label) || sensor.has(Feature.Instance)) pixel.write_labels(shader.staging, outputs);

  bool has_surface = sensor.has(Feature.Depth) || sensor.has(Feature.Range) ||
                     sensor.has(Feature.Albedo) || sensor.has(Feature.Normal);
  uint colored = !sensor.has(Feature.Color) ? 0 : shader.staging.stages[world].settings.is_multisampled != 0 ? kSamples : 1;
  // Of several samples, none is at the centre.
  uint samples = colored + uint(has_surface && colored != 1);
  float3 sum = float3(0);
  [loop]
  for (uint i = 0; i < samples; ++i) {
    float2 offset = colored == kSamples && i < kSamples ? kSampleOffsets[i] : float2(0);
    LayerSample sample = pixel.draw(shader, offset, i < colored);
    if (i < colored) sum += pixel.color_of(shader, sample, offset);
    if (has_surface && i + 1 == samples) pixel.write_surface(shader.staging, outputs, sample);
  }
  if (colored != 0) write_color(sensor, outputs.color, pixel.index, sum / colored);
}
