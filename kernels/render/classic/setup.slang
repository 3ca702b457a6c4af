// Takes a classic camera's settings and lights, and its scene's lights, to each world's state.

import lights;
import sensor;
import state;
import view;

// A facet's number has room for so many.
static const uint kMaxDivisions = 1024;
static const float kMaxShadowDegrees = 160;

// The axes of a view along `direction`, with the top that MuJoCo gives a shadow map.
float3x3 map_axes_along(float3 direction, Quaternion view_from_world) {
  float3 up = cross(direction, view_from_world.rotate(float3(-1, 0, 0)));
  if (dot(up, up) <= 0.01) up = cross(direction, view_from_world.rotate(float3(0, 1, 0)));
  float3 right = normalize(cross(direction, up));
  return { right, cross(right, direction), -direction };
}

ClassicLight in_view(ClassicLight light, View view) {
  Quaternion view_from_world = view.world_from_view.inverse();
  light.position = view_from_world.rotate(light.position - view.body_position - view.mount_offset);
  light.direction = view_from_world.rotate(light.direction);
  if (light.kind == ClassicLightKind.Headlight) {
    light.direction = float3(0, 0, -1);
    light.casts_shadow = 0;
  }
  return light;
}

ClassicLight as_classic(ViewLight light) {
  bool is_spot = light.kind() == LightKind.Spot,
       is_local = is_spot || light.kind() == LightKind.Point;
  return { is_local ? ClassicLightKind.Spot : ClassicLightKind.Directional,
           uint(light.shadow_list() != kNoIndex),
           light.position(),
           light.direction(),
           float3(0),
           light.color(),
           light.specular_color(),
           light.attenuation.xyz,
           is_spot ? degrees(acos(light.cos_outer())) : 180,
           is_spot ? light.spot_exponent() : 0 };
}

EyeLight to_eye_light(ClassicLight light, ClassicSettings settings, View view) {
  bool is_local = light.kind == ClassicLightKind.Spot;
  float3 direction = safe_normalize(light.direction, float3(0, 0, -1));
  float map_degrees = min(2 * light.cutoff_degrees * settings.shadow_scale, kMaxShadowDegrees);
  return { light.position,
           direction,
           light.ambient,
           light.diffuse,
           light.specular,
           light.attenuation,
           light.cutoff_degrees > 90 ? -1 : cos(radians(light.cutoff_degrees)),
           light.exponent,
           is_local,
           kNoIndex,
           map_axes_along(direction, view.world_from_view.inverse()),
           is_local ? tan(radians(map_degrees) / 2) : settings.shadow_clip };
}

// A thread for each world. `given_settings` and `given_lights` have a row for each, or one for all.
[shader("compute")]
[numthreads(64, 1, 1)]
void setup(uint3 id: SV_DispatchThreadID, uniform FootprintLists lists,
           StructuredBuffer<ClassicSettings> given_settings,
           uniform Rows<ClassicLight> given_lights, StructuredBuffer<Light> lights,
           StructuredBuffer<View> views, StructuredBuffer<ViewLight> view_lights,
           RWStructuredBuffer<WorldState> states, RWStructuredBuffer<EyeLight> eye_lights) {
  uint world = id.x;
  if (world >= views.getCount() || views[world].status == ViewStatus.Masked) return;
  View view = views[world];
  ClassicSettings settings = given_settings[min(world, given_settings.getCount() - 1)];
  settings.slices = clamp(settings.slices, 3, kMaxDivisions);
  settings.stacks = clamp(settings.stacks, 2, kMaxDivisions);
  settings.quads = clamp(settings.quads, 1, kMaxDivisions);
  bool has_shadows = settings.shadow_size > 2 && settings.is_wireframe == 0;
  settings.shadow_size = clamp(settings.shadow_size, 3, kLastCell);

  // The built-in lights of a scene that has none give way to the camera's.
  bool has_scene_lights = true;
  for (uint i = 0; i < lists.light_capacity && given_lights.columns != 0; ++i)
    has_scene_lights &= lights[i].kind == LightKind.None || lights[i].column != kNoIndex;
  if (has_scene_lights) settings.ambient += view.ambient.rgb;

  WorldState state = { settings, 0, kNoIndex, kNoIndex };
  uint first = first_light(world, states.getCount(), eye_lights.getCount()),
       list = kFirstShadowList;
  for (uint i = 0; i < given_lights.columns + (has_scene_lights ? view.light_count : 0); ++i) {
    ClassicLight given =
        i < given_lights.columns
            ? in_view(given_lights.get(world, i), view)
            : as_classic(view_lights[world * lists.light_capacity + i - given_lights.columns]);
    if (given.kind == ClassicLightKind.None || !isfinite(length(given.position))) continue;
    EyeLight light = to_eye_light(given, settings, view);
    if (given.casts_shadow != 0 && has_shadows &&
        list < min(lists.per_world, kFirstShadowList + kMaxShadowLights))
      light.shadow_list = list++;
    eye_lights[first + state.light_count++] = light;
  }
  states[world] = state;
}
