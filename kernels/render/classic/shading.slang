// OpenGL's fixed pipeline, as MuJoCo drives it. Light is found and clamped at a triangle's corners,
// and then interpolated, textured and fogged at the pixel's centre. Each light that casts shadows is
// a pass of its own, whose colour is added.

import facets;
import interaction;
import materials;
import queries;
import stage;
import texture_table;

// A pass that casts shadows skips the points that have less.
static const float kLeastLitAlpha = 0.99;

// The ray through a pixel's centre, in the picture or in the mirror.
struct PixelRay {
  Ray ray;
  RayDifferentials differentials;
  float3 eye;
  // What every colour is multiplied by before it is lit: 1, or the mirror's reflectance.
  float tint;

  // The ray through a point that is this many pixels from the centre.
  Ray through(float2 offset) {
    Ray dx = differentials.dx, dy = differentials.dy;
    return { ray.origin + offset.x * dx.origin + offset.y * dy.origin,
             ray.direction + offset.x * dx.direction + offset.y * dy.direction, ray.t_min, ray.t_max };
  }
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

float3 mix(float3 weights, float3 a, float3 b, float3 c) {
  return weights.x * a + weights.y * b + weights.z * c;
}

struct Shader {
  Staging staging;
  Assets assets;

  // `p` is where a sample of the pixel hit the item. Only opaque items outside the mirror take
  // shadows; all others have their lights in one pass.
  Shade shade(uint world, ItemHit hit, float3 p, PixelRay pixel, bool takes_shadows) {
    uint index = staging.item_index(world, hit.slot);
    Item item = staging.items[index];
    ClassicSettings settings = staging.stages[world].settings;
    float3 color = item.surface.rgba.rgb * pixel.tint;
    Shade shade = { float3(0), saturate(item.surface.rgba.a), color, -pixel.ray.direction, true, 0 };

    Facet facet = {};
    LitCorner a = {}, b = {}, c = {};
    Ray ray = pixel.ray;
    float3 weights = float3(1, 0, 0), n = shade.normal, texel = float3(1);
    if (item.shape == ClassicShape.Line) {
      ray.t_max = dot(p - ray.origin, ray.direction) / dot(ray.direction, ray.direction);
    } else {
      facet = facet_at(item, assets.meshes, world, hit.face, item.object_from_view.apply_point(p), settings);
      a = LitCorner.of(facet.a, item.view_from_object, item.object_from_view, pixel.eye);
      b = LitCorner.of(facet.b, item.view_from_object, item.object_from_view, pixel.eye);
      c = LitCorner.of(facet.c, item.view_from_object, item.object_from_view, pixel.eye);
      let triangle = Barycentrics.of(a.p, b.p, c.p);
      n = dot(triangle.normal, ray.direction) > 0 ? -triangle.normal : triangle.normal;
      // The centre may lie outside the triangle, whose values are then extrapolated.
      ray.t_max = dot(a.p - ray.origin, n) / min(dot(ray.direction, n), -1e-12);
      weights = triangle.at(ray.end());
      shade.order = facet.order;
      shade.normal = mix(weights, a.n, b.n, c.n);
      texel = mix(weights, facet.a.color, facet.b.color, facet.c.color);

      float3 dbdx = triangle.change(transfer(ray, pixel.differentials.dx, n));
      float3 dbdy = triangle.change(transfer(ray, pixel.differentials.dy, n));
      if (settings.is_wireframe != 0) {
        float3 distances = triangle.at(p) * rsqrt(dbdx * dbdx + dbdy * dbdy);
        shade.is_drawn = min_component(facet.has_diagonal ? distances.xzz : distances) <= settings.line_width / 2;
      }
      if (item.texture != kNoIndex) {
        float3 scale = item.texture_scale;
        float3 st = mix(weights, facet.a.st, facet.b.st, facet.c.st) * scale + item.texture_offset;
        float3 dx = mix(dbdx, facet.a.st, facet.b.st, facet.c.st) * scale;
        float3 dy = mix(dbdy, facet.a.st, facet.b.st, facet.c.st) * scale;
        bool mipmaps = staging.sensor.has(Feature.Mipmaps);
        float4 sampled = item.has_cube_map
                             ? assets.textures.sample(item.texture, CubeCoord(st, dx, dy), mipmaps)
                             : assets.textures.sample(item.texture, TexCoord(st.xy, dx.xy, dy.xy), mipmaps);
        texel *= sampled.rgb;
        if (item.has_map_alpha) shade.alpha *= sampled.a;
      }
    }
    shade.albedo *= texel;

    float shininess = saturate(item.surface.shininess) * kMaxShininess, specular = item.surface.specular;
    float3 unlit = item.is_lit ? color * (item.surface.emission + settings.ambient) : color;
    float3x3 first_pass = { unlit, unlit, unlit };
    float3 later_passes = float3(0);
    uint first = world * (staging.stage_lights.getCount() / staging.stages.getCount());
    for (uint i = 0; i < staging.stages[world].light_count; ++i) {
      StageLight light = staging.stage_lights[first + i];
      float3x3 lit = float3x3(0);
      if (item.is_lit) {
        lit = { a.reflected(light, color, specular, shininess),
                b.reflected(light, color, specular, shininess),
                c.reflected(light, color, specular, shininess) };
      }
      if (!takes_shadows || light.shadow_list == kNoIndex) {
        first_pass += lit;
        continue;
      }
      // What is not lit is drawn again whole.
      float3 pass = item.is_lit ? saturate(mix(weights, saturate(lit[0]), saturate(lit[1]), saturate(lit[2]))) : color;
      if (max_component(pass) > 0 && shade.alpha >= kLeastLitAlpha &&
          !staging.is_shadowed(world, light, ray.end(), n)) {
        later_passes += pass;
      }
    }
    float3 base = saturate(mix(weights, saturate(first_pass[0]), saturate(first_pass[1]), saturate(first_pass[2])));
    shade.color = saturate(fogged(settings, (base + later_passes) * texel, ray.t_max));
    return shade;
  }
}
