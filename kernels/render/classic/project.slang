// Lists each item's footprints: in the picture, in the mirror, and in each light's shadow map.

import sensor;
import state;
import view;

// Threads are a world, and every `stride`th slot.
[shader("compute")]
[numthreads(1, 64, 1)]
void project(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform Sensor sensor,
             uniform FootprintWriter writer, StructuredBuffer<View> views,
             StructuredBuffer<WorldState> states, StructuredBuffer<EyeLight> eye_lights,
             StructuredBuffer<Item> items) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  WorldState state = states[world];
  FootprintLists lists = writer.lists;
  uint first = first_light(world, states.getCount(), eye_lights.getCount());
  bool has_mirror = state.mirror != kNoIndex && state.settings.shows_reflections != 0;
  for (uint slot = id.y; slot < lists.capacity; slot += stride) {
    if (items[lists.item_index(world, slot)].shape == ClassicShape.None) continue;
    Item item = items[lists.item_index(world, slot)];
    // robosuite hides its sites by a negative alpha. They still cast shadows.
    bool is_clear = item.blends && item.surface.rgba.a <= 0 &&
                    state.settings.blending == ClassicBlending.Alpha &&
                    state.settings.has_color_pass_depth != 0;
    // The picture and the mirror come first, and then the lights.
    for (uint i = 0; i < kFirstShadowList + state.light_count; ++i) {
      uint list = i;
      OrientedBox box = item.box();
      float3x3 raster_from_view = views[world].raster_from_view();
      bool is_orthographic = sensor.has(Feature.Orthographic);
      uint2 size = sensor.size;
      float margin = 0.5 + (item.shape == ClassicShape.Line ? item.surface.size.x / 2 : 0);
      if (i >= kFirstShadowList) {
        EyeLight light = eye_lights[first + i - kFirstShadowList];
        list = light.shadow_list;
        if (list == kNoIndex || !item.casts_shadow) continue;
        box = box.in_frame(light.position, light.map_axes);
        size = uint2(state.drawn_texels());
        float focal_length = size.x / (2 * light.map_half_width), centre = (size.x - 1) / 2.0;
        raster_from_view = { focal_length, 0, -centre, 0, focal_length, -centre, 0, 0, -1 };
        is_orthographic = !light.is_local;
      } else if (!item.is_seen || is_clear) {
        continue;
      } else if (i == kMirrorList) {
        if (!has_mirror || slot == state.mirror) continue;
        float4 plane = items[lists.item_index(world, state.mirror)].mirror_plane();
        float reach = dot(abs(mul(box.axes, plane.xyz)), box.half_extents);
        if (plane_distance(plane, box.centre) + reach < 0) continue;
        Transform reflection = reflection_in(plane);
        box = box.in_frame(reflection.translation(), reflection.linear());
      }
      let covered = raster_footprint(box, raster_from_view, is_orthographic, size, margin,
                                     sensor.near, sensor.far);
      if (!covered.hasValue) continue;
      Footprint footprint = covered.value;
      footprint.set_slot(slot, item.blends);
      writer.append(world, list, footprint);
    }
  }
}
