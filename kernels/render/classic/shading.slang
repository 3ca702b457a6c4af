// OpenGL's fixed pipeline, as MuJoCo drives it. Light is found and clamped at a triangle's corners,
// and then interpolated, textured and fogged at the pixel's centre. Each light that casts shadows is
// a pass of its own, whose colour is added.

import facets;
import materials;
import queries;
import stage;
import texture_table;

// A pass that casts shadows skips the points that have less.
static const float kLeastLitAlpha = 0.99;

// The ray through a pixel's centre, in the picture or in the mirror.
struct PixelRay {
  Ray ray;
  // Its differentials across and down the picture: of its origin if rays are parallel, and else of
  // its direction.
  float3 dx;
  float3 dy;
  bool is_parallel;
  float3 eye;
  // What every colour is multiplied by before it is lit: 1, or the mirror's reflectance.
  float tint;

  // What those differentials are multiplied by, at this depth.
  float spread_at(float t) { return is_parallel ? 1 : t; }

  // The ray through a point that is this many pixels from the centre.
  Ray through(float2 offset) {
    float3 step = offset.x * dx + offset.y * dy;
    Ray moved = ray;
    if (is_parallel) {
      moved.origin += step;
    } else {
      moved.direction += step;
    }
    return moved;
  }
  PixelRay moved_by(float2 offset) { return { through(offset), dx, dy, is_parallel, eye, tint }; }
}

struct Shade {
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

// The share of a colour that fog leaves at this depth.
float clearness(ClassicSettings settings, float depth) {
  float thickness = settings.fog_end - settings.fog_start;
  return thickness > 0 ? saturate((settings.fog_end - abs(depth)) / thickness) : 1;
}

float3 fogged(ClassicSettings settings, float3 color, float depth) {
  return lerp(settings.fog_color, color, clearness(settings, depth));
}

// As `pow`, of a number that is not negative, where 0 to the power of 0 is 1.
float power(float x, float exponent) { return exponent > 0 ? exp2(exponent * log2(x)) : 1; }

// A corner in view space.
struct LitCorner {
  float3 p;
  float3 n;
  float3 wo;

  static LitCorner of(Corner corner, Transform view_from_object, Transform object_from_view, float3 eye) {
    float3 p = view_from_object.apply_point(corner.p);
    return { p, safe_normalize(object_from_view.apply_inverse_normal(corner.normal), float3(0, 0, 1)),
             normalize(eye - p) };
  }

  // Section 2.14.1 of OpenGL 2.1, with a local viewer.
  float3 reflected(StageLight light, float3 color, float specular, float shininess) {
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
      falloff /= dot(light.attenuation, float3(1, d, d * d));
    }
    float n_dot_i = dot(n, wi);
    float3 L = color * (light.ambient + max(n_dot_i, 0) * light.diffuse);
    if (n_dot_i > 0 && specular * max_component(light.specular) > 0)
      L += specular * light.specular * power(max(dot(n, normalize(wi + wo)), 0), shininess);
    return L * falloff;
  }
}

// The barycentric coordinates of the points in a triangle's plane.
struct Barycentrics {
  float3 first;
  float3 normal;  // Of length 1.
  float3 db1dp;
  float3 db2dp;

  static Barycentrics of(float3 p0, float3 p1, float3 p2) {
    // The edges are scaled, since the normal of a tiny triangle would underflow when it is squared.
    float scale = rsqrt(dot(p1 - p0, p1 - p0) + dot(p2 - p0, p2 - p0));
    float3 e1 = (p1 - p0) * scale, e2 = (p2 - p0) * scale, n = cross(e1, e2);
    float inverse_area = rsqrt(dot(n, n));
    n *= inverse_area;
    return { p0, n, cross(e2, n) * (inverse_area * scale), cross(n, e1) * (inverse_area * scale) };
  }
  // How they change with a step in the plane.
  float3 change(float3 dp) {
    float2 db = float2(dot(db1dp, dp), dot(db2dp, dp));
    return { -db.x - db.y, db };
  }
  float3 at(float3 p) { return float3(1, 0, 0) + change(p - first); }
}

float3x3 clamped(float3x3 colors) { return { saturate(colors[0]), saturate(colors[1]), saturate(colors[2]) }; }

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
    return float3(dot(weights, float3(corners & 1023)), dot(weights, float3(corners >> 10 & 1023)), dot(weights, float3(corners >> 20))) * (1.0 / 1023);
  }
}

// A facet in view space, with its corners lit. A row of each matrix is a corner's.
struct LitFacet {
  ItemHit hit = { kNoIndex, 0 };
  bool is_lit_for_shadows;
  bool has_diagonal;
  uint order;
  Barycentrics triangle;
  float3x3 normals;
  float3x3 st;
  float3x3 vertex_colors;
  // The item's, before it is lit.
  float3 color;
  float3x3 first_pass;
  // Of each light that casts shadows, and reaches a corner.
  uint later_count;
  ShadowPass later_passes[kMaxShadowLights];

  // Whether it serves for another sample's hit, which is at `p`.
  bool holds(ItemHit other, float3 p, bool takes_shadows) {
    return hit.is(other) && is_lit_for_shadows == takes_shadows && min_component(triangle.at(p)) > -1e-3;
  }
}

struct Shader {
  Staging staging;
  Assets assets;

  // Finds the facet where a sample hit an item, at `p`. Only opaque items outside the mirror take
  // shadows; all others have their lights in one pass.
  void light(uint world, ItemHit hit, float3 p, PixelRay pixel, bool takes_shadows, inout LitFacet lit) {
    uint index = staging.item_index(world, hit.slot);
    let items = staging.items;
    let stages = staging.stages;
    Transform view_from_object = items[index].view_from_object, object_from_view = items[index].object_from_view;
    Facet facet = facet_at(items[index], assets.meshes, world, hit.face, object_from_view.apply_point(p), stages[world].settings);
    LitCorner a = LitCorner.of(facet.a, view_from_object, object_from_view, pixel.eye);
    LitCorner b = LitCorner.of(facet.b, view_from_object, object_from_view, pixel.eye);
    LitCorner c = LitCorner.of(facet.c, view_from_object, object_from_view, pixel.eye);
    lit.hit = hit;
    lit.is_lit_for_shadows = takes_shadows;
    lit.has_diagonal = facet.has_diagonal;
    lit.order = facet.order;
    lit.triangle = Barycentrics.of(a.p, b.p, c.p);
    if (items[index].shape == ClassicShape.Line)  // It faces the eye, and is one colour.
      lit.triangle = { p, float3(0, 0, 1), float3(0), float3(0) };
    lit.normals = { a.n, b.n, c.n };
    float3 scale = items[index].texture_scale, offset = float3(items[index].texture_offset);
    lit.st = { facet.a.st * scale + offset, facet.b.st * scale + offset, facet.c.st * scale + offset };
    lit.vertex_colors = { facet.a.color, facet.b.color, facet.c.color };

    bool is_lit = items[index].is_lit;
    float3 color = lit.color = items[index].surface.rgba.rgb * pixel.tint;
    float specular = items[index].surface.specular;
    float shininess = saturate(items[index].surface.shininess) * kMaxShininess;
    float3 unlit = is_lit ? color * (items[index].surface.emission + stages[world].settings.ambient) : color;
    float3x3 first_pass = { unlit, unlit, unlit };
    lit.later_count = 0;
    uint first = staging.first_light(world);
    for (uint i = first; i < first + stages[world].light_count; ++i) {
      StageLight light = staging.stage_lights[i];
      bool is_later = takes_shadows && light.shadow_list != kNoIndex;
      if (!is_lit && !is_later) continue;
      // What is not lit is drawn again whole.
      float3x3 pass = { color, color, color };
      if (is_lit) {
        pass = { a.reflected(light, color, specular, shininess), b.reflected(light, color, specular, shininess),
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

  // At the pixel's centre. That may lie outside the triangle, whose values are then extrapolated.
  Shade shade(uint world, inout LitFacet lit, float3 p, PixelRay pixel) {
    uint index = staging.item_index(world, lit.hit.slot);
    let items = staging.items;
    let stages = staging.stages;
    Ray ray = pixel.ray;
    float3 n = lit.triangle.normal;
    float inverse_approach = 1 / dot(ray.direction, n);
    ray.t_max = dot(lit.triangle.first - ray.origin, n) * inverse_approach;
    float3 weights = lit.triangle.at(ray.end()), texel = mul(weights, lit.vertex_colors);
    Shade shade = { float3(0), saturate(items[index].surface.rgba.a), float3(0), mul(weights, lit.normals), true, lit.order };

    uint texture = items[index].texture;
    if (texture != kNoIndex || stages[world].settings.is_wireframe != 0) {
      float3 dx = pixel.dx * pixel.spread_at(ray.t_max), dy = pixel.dy * pixel.spread_at(ray.t_max);
      float3 dbdx = lit.triangle.change(dx - ray.direction * (dot(dx, n) * inverse_approach));
      float3 dbdy = lit.triangle.change(dy - ray.direction * (dot(dy, n) * inverse_approach));
      if (stages[world].settings.is_wireframe != 0 && items[index].shape != ClassicShape.Line) {
        float3 distances = lit.triangle.at(p) * rsqrt(dbdx * dbdx + dbdy * dbdy);
        shade.is_drawn = min_component(lit.has_diagonal ? distances.xzz : distances) <= stages[world].settings.line_width / 2;
      }
      if (texture != kNoIndex) {
        CubeCoord at = { mul(weights, lit.st), mul(dbdx, lit.st), mul(dbdy, lit.st) };
        bool mipmaps = staging.sensor.has(Feature.Mipmaps);
        float4 sampled = items[index].has_cube_map
                             ? assets.textures.sample(texture, at, mipmaps)
                             : assets.textures.sample(texture, TexCoord(at.w.xy, at.dwdx.xy, at.dwdy.xy), mipmaps);
        texel *= sampled.rgb;
        if (items[index].has_map_alpha) shade.alpha *= sampled.a;
      }
    }
    shade.albedo = lit.color * texel;

    float3 light = saturate(mul(weights, lit.first_pass));
    for (uint i = 0; i < lit.later_count && shade.alpha >= kLeastLitAlpha; ++i) {
      if (!staging.is_shadowed(world, staging.stage_lights[lit.later_passes[i].light], ray.end(), n))
        light += saturate(lit.later_passes[i].at(weights));
    }
    shade.color = saturate(fogged(stages[world].settings, light * texel, ray.t_max));
    return shade;
  }
}
