// Shadows, as MuJoCo's shadow maps give them.

import queries;
import sensor;
import state;
import view;

extension FrameData {
  // What the light's shadow map would say of a point, on a surface with the normal `n`. No map is
  // drawn: a ray goes to the light along the centre of the texel that the point falls in.
  [ForceInline]
  bool is_shadowed(uint world, EyeLight light, float3 p, float3 n) {
    // MuJoCo's polygon offset, in texels of slope and in steps of 24-bit depth.
    static const float kSlopeBias = 1.5, kDepthBias = 4.0 / (1 << 24);
    float3 q = mul(light.map_axes, p - light.position);
    float depth = -q.z, half_width = light.map_half_width * (light.is_local ? depth : 1);
    uint drawn = states[world].drawn_texels();
    float2 texel = floor((q.xy / half_width + 1) / 2 * (drawn + 2)) - 1;
    if (!(depth > sensor.near && all(texel >= 0) && all(texel < drawn))) return false;

    float texel_width = 2 * half_width / drawn;
    q.xy = (texel + 0.5) * texel_width - half_width;
    float3 wi = light.is_local ? -q / depth : float3(0, 0, 1), normal = mul(light.map_axes, n);
    float depth_range = light.is_local ? depth * depth * (1 / sensor.near - 1 / sensor.far)
                                       : sensor.far - sensor.near;
    float bias = kDepthBias * depth_range;
    bool by_backs = states[world].settings.backs_cast_shadows != 0;
    if (!by_backs)
      bias += kSlopeBias * texel_width * max(abs(normal.x), abs(normal.y)) / abs(dot(normal, wi));
    // Along this ray, t is the depth that is left behind.
    Ray ray = { light.position + mul(q, light.map_axes), mul(wi, light.map_axes),
                max(bias, (length(p) + depth) * kCoincidence), depth - sensor.near };

    Candidates casters = candidates(world, light.shadow_list, uint2(drawn), uint2(texel));
    Footprint footprint;
    uint face = 0;
    while (casters.next(footprint)) {
      if (footprint.t_min() < depth - ray.t_min &&
          intersect(world, footprint.slot(), ray, by_backs && sensor.has(Feature.CullBackfaces),
                    RayKind.Shadow, face)) {
        return true;
      }
    }
    return false;
  }
}
