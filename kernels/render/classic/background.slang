// What lies behind all items. MuJoCo's skybox is a prism around the camera, and its haze is a
// funnel from the ground up to the eye's level. Both hide what is beyond them.

import materials;
import polytopes;
import queries;
import shading;
import state;
import texture_table;
import view;

// As a share of the far distance, the radius and half height that keep the skybox within it.
static const float kSkyboxReach = 0.7;

// Where a ray from near the axis leaves a regular polygon whose radius at height z is radius + z
// flare. It is infinite if the ray does not.
float exit_distance(Ray ray, Sector slice, float radius, float flare) {
  float4 plane = float4(slice.normal, -flare, -radius);
  float approach = dot(plane.xyz, ray.direction);
  return approach > 0 ? -plane_distance(plane, ray.origin) / approach : kInfinity;
}

Ray in_axes(float3x3 axes, Ray ray) {
  return { mul(axes, ray.origin), mul(axes, ray.direction), ray.t_min, ray.t_max };
}

struct Background {
  uint skybox;  // Its texture's row, or kNoIndex.
  float radius;
  // No ray of the tile meets the skybox or the haze before this.
  float t_min;
  uint slices;
  Quaternion world_from_view;
  // Its colour at the pixel's centre, once that is known.
  bool has_sky;
  float3 sky;

  static Background of(Shader shader, uint world, Ray centre) {
    let states = shader.frame.states;
    let shown = shader.assets.materials.color_map(states[world].settings.skybox);
    bool is_shown = shown.has_cube_map() && shader.frame.views[world].status == ViewStatus.Valid;
    float radius = kSkyboxReach * shader.frame.sensor.far;
    float t_min =
        radius * (1 - saturate(states[world].settings.haze)) / (4 * length(centre.direction));
    return { is_shown ? shown.texture(Map.BaseColor) : kNoIndex,
             radius,
             is_shown ? t_min : kInfinity,
             states[world].settings.slices,
             shader.frame.views[world].world_from_view,
             false,
             float3(0) };
  }

  // About where the ray meets the skybox, or else its end.
  float reach_of(Ray ray) {
    if (ray.t_max < t_min) return ray.t_max;
    float3 w = world_from_view.rotate(ray.direction);
    return min(ray.t_max, radius * rsqrt(max(dot(w.xy, w.xy), w.z * w.z)));
  }

  // Whether the skybox or the haze may begin or end within a tile, whose rays end before `t_max`.
  bool may_have_edges(FrameData frame, uint world, PixelRay tile, float t_max) {
    if (t_max < t_min) return false;
    if (t_max < tile.ray.t_max) return true;
    float haze = frame.states[world].settings.haze;
    uint horizon = frame.states[world].horizon;
    if (horizon == kNoIndex || !(haze > 0)) return false;
    float3 up = frame.items[frame.item_index(world, horizon)].object_from_view.z.xyz;
    float spread = abs(dot(up, tile.dx)) + abs(dot(up, tile.dy));
    return tile.is_parallel || !(dot(up, tile.ray.direction) > spread * kTileSide / 2);
  }

  // Whether the skybox comes before the ray's end, which then moves there.
  bool hits_skybox(inout Ray ray) {
    if (ray.t_max < t_min) return false;
    Ray local = in_axes(transpose(world_from_view.axes()), ray);
    float t = exit_distance(local, Sector.toward(local.direction.xy, slices, 2 * kPi), radius, 0);
    t = min(t, (copysign(radius, local.direction.z) - local.origin.z) / local.direction.z);
    if (!ray.contains(t)) return false;
    ray.t_max = t;
    return true;
  }

  // Of the skybox at this depth; or without one, of the scene's own sky.
  [mutating]
  float3 sky_color(Shader shader, uint world, PixelRay pixel, float t) {
    let views = shader.frame.views;
    if (has_sky || views[world].status != ViewStatus.Valid) return sky;
    has_sky = true;
    if (skybox == kNoIndex) {
      sky = views[world].sky.rgb;
      float3 w = world_from_view.rotate(normalize(pixel.ray.direction));
      if (views[world].sky_texture != kNoIndex)
        sky *= shader.assets.textures.sample_environment(views[world].sky_texture, w);
      return sky;
    }
    // The cube's Y is the world's Z.
    float3x3 rows = transpose(world_from_view.axes()), axes = { rows[0], rows[2], -rows[1] };
    CubeCoord toward = { mul(axes, pixel.ray.at(t)), mul(axes, pixel.dx * pixel.spread_at(t)),
                         mul(axes, pixel.dy * pixel.spread_at(t)) };
    float3 texel =
        shader.assets.textures.sample(skybox, toward, shader.frame.sensor.has(Feature.Mipmaps)).rgb;
    sky = fogged(shader.frame.states[world].settings, texel, t);
    return sky;
  }

  // As `hits_skybox`. It gives the haze's alpha too, where the ray through the centre meets it.
  bool hits_haze(FrameData frame, uint world, inout Ray ray, Ray centre, out float alpha) {
    alpha = 0;
    if (ray.t_max < t_min) return false;
    float haze = frame.states[world].settings.haze;
    if (frame.states[world].horizon == kNoIndex || !(haze > 0)) return false;
    Transform ground =
        frame.items[frame.item_index(world, frame.states[world].horizon)].object_from_view;
    float3x3 axes = { normalize(ground.x.xyz), normalize(ground.y.xyz), normalize(ground.z.xyz) };
    float eye_height = ground.z.w / length(ground.z.xyz), flare = radius * haze / eye_height;
    Ray local = in_axes(axes, ray), local_centre = in_axes(axes, centre);
    if (!(eye_height > 0) || local.direction.z > 0) return false;
    Sector slice = Sector.toward(local.direction.xy, slices, 2 * kPi);
    float t = exit_distance(local, slice, radius, flare);
    // Heights run from 0 at the ground to 1 at the eye. It is thickest in front of the horizon.
    float height = 1 + local.at(t).z / eye_height, thickest = haze / (1 + haze);
    if (!ray.contains(t) || !(height >= 0 && height <= 1)) return false;
    ray.t_max = t;
    float shaded =
        1 + local_centre.at(exit_distance(local_centre, slice, radius, flare)).z / eye_height;
    alpha = saturate(height < thickest ? shaded / thickest : (1 - shaded) / (1 - thickest));
    return true;
  }
}
