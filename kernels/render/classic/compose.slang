// A classic frame's last step: finds what MuJoCo's passes would have left at each sample of each
// pixel, and writes the outputs.

import background;
import layers;
import outputs;
import queries;
import sensor;
import shading;
import shapes;
import state;
import tiles;
import view;

// The standard pattern, from the pixel's centre, with Y down.
static const uint kSamples = 4;
static const float2 kSampleOffsets[kSamples] = {
  { -0.125, 0.375 }, { 0.375, 0.125 }, { -0.375, -0.125 }, { 0.125, -0.375 }
};

// The same pixel in the mirror.
PixelRay reflected(PixelRay pixel, Transform reflection, float reflectance) {
  Ray ray = { reflection.apply_point(pixel.ray.origin),
              reflection.apply_vector(pixel.ray.direction), pixel.ray.t_min, pixel.ray.t_max };
  return { ray,
           reflection.apply_vector(pixel.dx),
           reflection.apply_vector(pixel.dy),
           pixel.is_parallel,
           reflection.translation(),
           reflectance };
}

PixelRay pixel_ray(Sensor sensor, Lens lens, float2 pixel) {
  float2 step = lens.inverse_focal_length;
  return { linear_ray(sensor, lens, pixel),
           float3(step.x, 0, 0),
           float3(0, -step.y, 0),
           sensor.has(Feature.Orthographic),
           float3(0),
           1 };
}

// One of a tile's pixels after another.
struct Pixel {
  uint world;
  uint2 first;  // Of the tile.
  uint2 place;
  // In an array of pictures.
  uint64_t index;
  // The picture, and once a sample has hit the mirror, its image.
  Layer layers[2];
  // The facet that each has lit last. A tile of one pixel keeps none.
  LitFacet facets [kTileSide > 1? 2:1];
  bool has_image;
  Background background;

  [ForceInline]
  float2 from_tile_centre() { return float2(place - first) - (kTileSide - 1) / 2.0; }
  [ForceInline]
  PixelRay centre() { return layers[0].tile.centre.moved_by(from_tile_centre()); }

  [mutating]
  void start_tile(Shader shader, uint in_world, uint2 first_pixel) {
    world = in_world;
    place = first = first_pixel;
    PixelRay centre = pixel_ray(shader.frame.sensor, shader.frame.views[world].lens,
                                first + (kTileSide - 1) / 2.0);
    layers[0] = { Tile.of(shader.frame, world, kSensorList, first, centre, float4(0)) };
    for (int i = 0; i < facets.getCount(); ++i) facets[i].hit.slot = kNoIndex;
    has_image = false;
    background = Background.of(shader, world, centre.ray);
  }

  [mutating]
  void move_to(Sensor sensor, uint2 pixel) {
    place = pixel;
    index = (uint64_t(world) * sensor.size.y + place.y) * sensor.size.x + place.x;
    layers[0].shaded.slot = layers[1].shaded.slot = kNoIndex;
    background.has_sky = false;
  }

  [ForceInline]
  bool reflects(FrameData frame, ItemHit hit) {
    return hit.exists() && hit.slot == frame.states[world].mirror && hit.face == kFaceZ &&
           frame.states[world].settings.shows_reflections != 0;
  }

  [mutating]
  void enter_mirror(FrameData frame) {
    if (has_image) return;
    has_image = true;
    uint mirror = frame.item_index(world, frame.states[world].mirror);
    float4 plane = frame.items[mirror].mirror_plane();
    PixelRay centre = reflected(layers[0].tile.centre, reflection_in(plane),
                                frame.items[mirror].surface.reflectance);
    layers[1] = { Tile.of(frame, world, kMirrorList, first, centre, plane) };
  }

  // Whether each pixel's samples are sure to be alike, so that one will do.
  [mutating]
  bool is_tile_uniform(FrameData frame) {
    Tile tile = layers[0].tile;
    if (!tile.is_uniform || background.may_have_edges(frame, world, tile.centre, tile.t_max))
      return false;
    if (!reflects(frame, tile.occluder)) return true;
    enter_mirror(frame);
    return layers[1].tile.is_uniform;
  }

  // Draws the sample at this offset from the centre. The mirror's image is added to its colour.
  [mutating]
  LayerSample draw<let kIsUniform : bool>(Shader shader, float2 offset, SampleOutput output) {
    LayerSample sample = {};
    [loop]
    for (uint layer = 0; layer < 2; ++layer) {
      float t_min = layer == 0 ? shader.frame.sensor.near : sample.t;
      LayerSample drawn = layers[layer].draw<kIsUniform>(
          shader, { world, place, from_tile_centre(), offset }, output, t_min, background,
          facets[kTileSide > 1 ? layer : 0]);
      if (layer != 0) {
        sample.shade.color += saturate(drawn.blend.over(drawn.shade.color));
        break;
      }
      sample = drawn;
      if (output != SampleOutput.Color || !reflects(shader.frame, sample.hit)) break;
      if (!kIsUniform) enter_mirror(shader.frame);
    }
    return sample;
  }

  // With what lies behind it, and what blends over it.
  [mutating]
  float3 color_of(Shader shader, LayerSample sample, float2 offset) {
    float3 color = saturate(sample.shade.color);
    if (sample.hit.exists() && sample.t < background.t_min)
      return saturate(sample.blend.over(color));
    Ray ray = centre().through(offset);
    ray.t_max = sample.t;
    if (background.hits_skybox(ray) || !sample.hit.exists())
      color = background.sky_color(shader, world, centre(), ray.t_max);
    float haze;
    if (background.hits_haze(shader.frame, world, ray, centre().ray, haze)) {
      let states = shader.frame.states;
      color =
          lerp(color, fogged(states[world].settings, states[world].settings.haze_color, ray.t_max),
               haze);
    }
    return saturate(sample.blend.over(color));
  }

  // All outputs but the colour, from the sample at the centre.
  [ForceInline]
  void write_others(FrameData frame, Outputs outputs, LayerSample sample) {
    Ray ray = centre().ray;
    ray.t_max = sample.t;
    bool is_hit = sample.hit.exists();
    uint item = frame.item_index(world, sample.hit.slot);
    if (frame.sensor.has(Feature.Label))
      outputs.label[index] = is_hit ? frame.items[item].label : -1;
    if (frame.sensor.has(Feature.Instance))
      outputs.instance[index] = is_hit ? int(frame.items[item].instance) : -1;
    if (frame.sensor.has(Feature.Albedo))
      write_color(frame.sensor, outputs.albedo, index, sample.shade.albedo);
    if (frame.sensor.has(Feature.Normal)) {
      float3 n = safe_normalize(sample.shade.normal, -ray.direction);
      n = frame.views[world].world_from_view.rotate(dot(n, ray.direction) > 0 ? -n : n);
      outputs.normal[index] = is_hit ? n : float3(0);
    }
    if (frame.states[world].settings.has_color_pass_depth != 0) {
      float unused;
      if (background.hits_skybox(ray)) is_hit = true;
      if (background.hits_haze(frame, world, ray, centre().ray, unused)) is_hit = true;
    }
    float range_per_t = length(ray.direction), t = is_hit ? ray.t_max : 0;
    if (frame.sensor.has(Feature.Noise) && is_hit) {
      t = noisy_range(frame.sensor, t * range_per_t, world, frame.views[world].frame_number,
                      place.y * frame.sensor.size.x + place.x) /
          range_per_t;
    }
    if (frame.sensor.has(Feature.Depth)) outputs.depth[index] = t;
    if (frame.sensor.has(Feature.Range)) outputs.range[index] = t * range_per_t;
  }

  // Each pixel has `colored` samples for its colour, and then one for the other outputs.
  [mutating]
  void draw_tile<let kIsUniform : bool>(Shader shader, Outputs outputs, uint colored) {
    Sensor sensor = shader.frame.sensor;
    bool has_surface = sensor.has(Feature.Albedo) || sensor.has(Feature.Normal);
    bool has_others = has_surface || sensor.has(Feature.Depth) || sensor.has(Feature.Range) ||
                      sensor.has(Feature.Label) || sensor.has(Feature.Instance);
    [loop]
    for (uint turn = 0; turn < kTileSide * kTileSide; ++turn) {
      uint2 next = first + uint2(turn % kTileSide, turn / kTileSide);
      if (any(next >= sensor.size)) continue;
      move_to(sensor, next);
      float3 sum = float3(0);
      [loop]
      for (uint i = 0; i < colored + uint(has_others); ++i) {
        float2 offset =
            !kIsUniform && colored == kSamples && i < kSamples ? kSampleOffsets[i] : float2(0);
        LayerSample sample = draw<kIsUniform>(shader, offset,
                                              i < colored   ? SampleOutput.Color
                                              : has_surface ? SampleOutput.Surface
                                                            : SampleOutput.Hit);
        if (i < colored) {
          sum += color_of(shader, sample, offset);
        } else {
          write_others(shader.frame, outputs, sample);
        }
      }
      if (colored != 0) write_color(sensor, outputs.color, index, sum * (1.0 / colored));
    }
  }
}

// Threads are a world, a column of tiles and a row.
[shader("compute")]
[numthreads(1, 8 / kTileSide, 8 / kTileSide)]
void compose(uint3 id: SV_DispatchThreadID, uniform Shader shader, uniform Outputs outputs) {
  Sensor sensor = shader.frame.sensor;
  uint2 first = id.yz * kTileSide;
  if (any(first >= sensor.size) || shader.frame.views[id.x].status == ViewStatus.Masked) return;
  Pixel pixel;
  pixel.start_tile(shader, id.x, first);
  bool has_color = sensor.has(Feature.Color);
  bool is_multisampled = shader.frame.states[id.x].settings.is_multisampled != 0;
  if (kTileSide > 1 && pixel.is_tile_uniform(shader.frame)) {
    pixel.draw_tile<true>(shader, outputs, uint(has_color));
  } else {
    pixel.draw_tile<false>(shader, outputs, !has_color ? 0 : is_multisampled ? kSamples : 1);
  }
}
