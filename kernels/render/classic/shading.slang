// OpenGL's fixed pipeline, as MuJoCo drives it. Light is found and clamped at a triangle's corners,
// and then interpolated, textured and fogged at the pixel's centre. Each light that casts shadows
// is a pass of its own, whose colour is added.

import facets;
import materials;
__exported import pixels;
import queries;
import shadows;
import state;
import texture_table;

// A pass that casts shadows skips the points that have less.
static const float kLeastLitAlpha = 0.99;
// With an attenuation of 0, whatever a light reaches is fully lit.
static const float kLeastAttenuation = 1e-12;

struct ShadedFragment {
  float3 color;
  float alpha;
  // These two are not lit, and the normal is in view space.
  float3 albedo;
  float3 normal;
  // A wireframe is drawn only near the edges of its triangles and quads.
  bool is_drawn;
  // As in Facet.
  uint order;
}

[ForceInline]
float3 fogged(ClassicSettings settings, float3 color, float depth) {
  float thickness = settings.fog_end - settings.fog_start;
  if (!(thickness > 0)) return color;
  return lerp(settings.fog_color, color, saturate((settings.fog_end - abs(depth)) / thickness));
}

// As `pow`, of a number that is not negative, where 0 to the power of 0 is 1.
float power(float x, float exponent) { return exponent > 0 ? exp2(exponent * log2(x)) : 1; }

// A corner in view space.
struct LitCorner {
  float3 p;
  float3 n;
  float3 wo;

  static LitCorner of(Corner corner, Transform view_from_object, Transform object_from_view,
                      float3 eye) {
    float3 p = view_from_object.apply_point(corner.p);
    return { p,
             safe_normalize(object_from_view.apply_inverse_normal(corner.normal), float3(0, 0, 1)),
             normalize(eye - p) };
  }

  // Section 2.14.1 of OpenGL 2.1, with a local viewer.
  float3 reflected(EyeLight light, float3 color, float specular, float shininess) {
    float3 wi = -light.direction;
    float falloff = 1;
    if (light.is_local) {
      float d = length(light.position - p);
      wi = (light.position - p) / d;
      float cos_theta = -dot(wi, light.direction);
      if (light.cos_cutoff > -1) {
        if (cos_theta < light.cos_cutoff) return float3(0);
        falloff = power(cos_theta, light.exponent);
      }
      falloff /= max(dot(light.attenuation, float3(1, d, d * d)), kLeastAttenuation);
    }
    float n_dot_i = dot(n, wi);
    float3 L = color * (light.ambient + max(n_dot_i, 0) * light.diffuse);
    if (n_dot_i > 0 && specular * max_component(light.specular) > 0)
      L += specular * light.specular * power(max(dot(n, normalize(wi + wo)), 0), shininess);
    return L * falloff;
  }
}

float3x3 clamped(float3x3 colors) {
  return { saturate(colors[0]), saturate(colors[1]), saturate(colors[2]) };
}

// A light that casts shadows, and what it gives three corners. These have 10 bits for each channel,
// since a GPU reserves the memory of a thread's arrays for every thread that it could run.
struct ShadowPass {
  uint light;
  uint3 corners;

  static ShadowPass of(uint light, float3x3 colors) {
    uint3x3 channels = uint3x3(transpose(clamped(colors)) * 1023 + 0.5);
    return { light, channels[0] | channels[1] << 10 | channels[2] << 20 };
  }
  float3 at(float3 weights) {
    return float3(dot(weights, float3(corners & 1023)), dot(weights, float3(corners >> 10 & 1023)),
                  dot(weights, float3(corners >> 20))) *
           (1.0 / 1023);
  }
}

// A facet in view space, with its corners lit. A row of each matrix is a corner's.
struct LitFacet {
  ItemHit hit = { kNoIndex, 0 };
  bool is_lit_for_shadows;
  bool has_diagonal;
  uint order;
  Interpolator interpolator;
  float3 geometric_normal;  // Of any length.
  // Its texture's level of detail at the anchor.
  float level;
  float3x3 normals;
  float3x3 st;
  float3x3 vertex_colors;
  // The item's, before it is lit.
  float3 color;
  float3x3 first_pass;
  // Of each light that casts shadows, and reaches a corner.
  uint later_count;
  ShadowPass later_passes[kMaxShadowLights];

  // Whether it serves for the hit of another sample of its tile.
  [ForceInline]
  bool holds(ItemHit other, float2 sample, bool takes_shadows) {
    return hit.is(other) && is_lit_for_shadows == takes_shadows &&
           min_component(interpolator.at(sample).xyz) > -1e-3;
  }
}

struct Shader {
  FrameData frame;
  Assets assets;

  // Of an item's texture.
  [ForceInline]
  float level_at(uint index, Interpolator interpolator, float3x3 st, float2 place) {
    uint texture = frame.items[index].texture;
    if (texture == kNoIndex || !frame.sensor.has(Feature.Mipmaps)) return 0;
    float2x3 steps = mul(interpolator.gradient(place), st);
    if (!frame.items[index].has_cube_map)
      return assets.textures.level_of(texture, TexCoord(float2(0), steps[0].xy, steps[1].xy));
    return assets.textures.level_of(
        texture, CubeCoord(mul(interpolator.at(place).xyz, st), steps[0], steps[1]));
  }

  // Finds the facet where a sample hit an item, at `p`. Only opaque items outside the mirror take
  // shadows; all others have their lights in one pass.
  void light(SamplePlace at, PixelRay pixel, ItemHit hit, float3 p, bool takes_shadows,
             inout LitFacet lit) {
    uint world = at.world;
    uint index = frame.item_index(world, hit.slot);
    let items = frame.items;
    let states = frame.states;
    Transform view_from_object = items[index].view_from_object,
              object_from_view = items[index].object_from_view;
    Facet facet = facet_at(items[index], assets.meshes, world, hit.face,
                           object_from_view.apply_point(p), states[world].settings);
    LitCorner a = LitCorner.of(facet.a, view_from_object, object_from_view, pixel.eye);
    LitCorner b = LitCorner.of(facet.b, view_from_object, object_from_view, pixel.eye);
    LitCorner c = LitCorner.of(facet.c, view_from_object, object_from_view, pixel.eye);
    lit.hit = hit;
    lit.is_lit_for_shadows = takes_shadows;
    lit.has_diagonal = facet.has_diagonal;
    lit.order = facet.order;
    lit.interpolator = Interpolator.of(a.p, b.p, c.p, pixel, at.in_tile, lit.geometric_normal);
    if (items[index].shape == ClassicShape.Line) {  // It faces the eye, and is one colour.
      lit.geometric_normal = pixel.ray.direction;
      float t = dot(p - pixel.ray.origin, pixel.ray.direction) /
                dot(pixel.ray.direction, pixel.ray.direction);
      lit.interpolator = { at.in_tile, float4(float3(1.0 / 3), t), float4(0), float4(0),
                           float2(0) };
    }
    lit.normals = { a.n, b.n, c.n };
    float3 scale = items[index].texture_scale, offset = float3(items[index].texture_offset);
    lit.st = { facet.a.st * scale + offset, facet.b.st * scale + offset,
               facet.c.st * scale + offset };
    lit.level = level_at(index, lit.interpolator, lit.st, at.in_tile);
    lit.vertex_colors = { facet.a.color, facet.b.color, facet.c.color };

    bool is_lit = items[index].is_lit;
    float3 color = lit.color = items[index].surface.rgba.rgb * pixel.tint;
    float specular = items[index].surface.specular;
    float shininess = saturate(items[index].surface.shininess) * kMaxShininess;
    float3 unlit =
        is_lit ? color * (items[index].surface.emission + states[world].settings.ambient) : color;
    float3x3 first_pass = { unlit, unlit, unlit };
    lit.later_count = 0;
    uint first = first_light(world, states.getCount(), frame.eye_lights.getCount());
    for (uint i = first; i < first + states[world].light_count; ++i) {
      EyeLight light = frame.eye_lights[i];
      bool is_later = takes_shadows && light.shadow_list != kNoIndex;
      if (!is_lit && !is_later) continue;
      // What is not lit is drawn again whole.
      float3x3 pass = { color, color, color };
      if (is_lit) {
        pass = { a.reflected(light, color, specular, shininess),
                 b.reflected(light, color, specular, shininess),
                 c.reflected(light, color, specular, shininess) };
      }
      if (!is_later) {
        first_pass += pass;
      } else if (max_component(max(pass[0], max(pass[1], pass[2]))) > 0) {
        lit.later_passes[lit.later_count++] = ShadowPass.of(i, pass);
      }
    }
    lit.first_pass = clamped(first_pass);
  }

  // At the pixel's centre. `tile` is the ray through the tile's.
  ShadedFragment shade(SamplePlace at, inout PixelRay tile, inout LitFacet lit) {
    uint world = at.world, index = frame.item_index(world, lit.hit.slot);
    let items = frame.items;
    let states = frame.states;
    float4 value = kTileSide > 1 ? lit.interpolator.at(at.in_tile) : lit.interpolator.value;
    float3 weights = value.xyz, texel = mul(weights, lit.vertex_colors);
    ShadedFragment shade = { float3(0), saturate(items[index].surface.rgba.a),
                             float3(0), mul(weights, lit.normals),
                             true,      lit.order };

    if (states[world].settings.is_wireframe != 0) {
      float2x3 db = lit.interpolator.gradient(at.in_tile);
      float3 distances =
          lit.interpolator.at(at.in_tile + at.in_pixel).xyz * rsqrt(db[0] * db[0] + db[1] * db[1]);
      shade.is_drawn = items[index].shape == ClassicShape.Line ||
                       min_component(lit.has_diagonal ? distances.xzz : distances) <=
                           states[world].settings.line_width / 2;
    }
    uint texture = items[index].texture;
    if (texture != kNoIndex) {
      // As in a GPU, neighbouring pixels share a level, unless the surface is seen at a low angle.
      float level = lit.level;
      if (kTileSide > 1 && abs(lit.interpolator.foreshortening(at.in_tile) - 1) > 0.02)
        level = level_at(index, lit.interpolator, lit.st, at.in_tile);
      float3 st = mul(weights, lit.st);
      float4 sampled = items[index].has_cube_map
                           ? sample_cube(assets.textures.table, texture, st, level)
                           : sample_2d(assets.textures.table, texture, float3(st.xy, 0), level);
      texel *= sampled.rgb;
      if (items[index].has_map_alpha) shade.alpha *= sampled.a;
    }
    shade.albedo = lit.color * texel;

    float3 light = saturate(mul(weights, lit.first_pass));
    for (uint i = 0; i < lit.later_count && shade.alpha >= kLeastLitAlpha; ++i) {
      float3 p = tile.through(at.in_tile).at(value.w);
      if (!frame.is_shadowed(world, frame.eye_lights[lit.later_passes[i].light], p,
                             lit.geometric_normal))
        light += saturate(lit.later_passes[i].at(weights));
    }
    shade.color = saturate(fogged(states[world].settings, light * texel, value.w));
    return shade;
  }
}
