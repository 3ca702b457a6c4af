// Lists each item's footprints: in the picture, in the mirror, and in each light's shadow map.

import sensor;
import stage;
import view;

// Threads are a world, and every `stride`th slot.
[shader("compute")]
[numthreads(1, 64, 1)]
void cover(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform Sensor sensor,
           uniform FootprintWriter writer, StructuredBuffer<View> views,
           StructuredBuffer<Stage> stages, StructuredBuffer<StageLight> stage_lights,
           StructuredBuffer<Item> items) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  Stage stage = stages[world];
  uint capacity = writer.lists.capacity, first_light = world * (stage_lights.getCount() / stages.getCount());
  bool has_mirror = stage.mirror != kNoIndex && stage.settings.shows_reflections != 0;
  for (uint slot = id.y; slot < capacity; slot += stride) {
    if (items[world * capacity + slot].shape == ClassicShape.None) continue;
    Item item = items[world * capacity + slot];
    // The picture and the mirror come first, and then the lights.
    for (uint i = 0; i < kFirstShadowList + stage.light_count; ++i) {
      uint list = i;
      OrientedBox box = item.box();
      float3x3 raster_from_view = views[world].raster_from_view();
      bool is_orthographic = sensor.has(Feature.Orthographic);
      uint2 size = sensor.size;
      float margin = 0.5 + (item.shape == ClassicShape.Line ? item.surface.size.x / 2 : 0);
      if (i >= kFirstShadowList) {
        StageLight light = stage_lights[first_light + i - kFirstShadowList];
        list = light.shadow_list;
        if (list == kNoIndex || !item.casts_shadow) continue;
        box = box.in_frame(light.position, light.map_axes);
        size = uint2(stage.drawn_texels());
        float focal_length = size.x / (2 * light.map_half_width), centre = (size.x - 1) / 2.0;
        raster_from_view = { focal_length, 0, -centre, 0, focal_length, -centre, 0, 0, -1 };
        is_orthographic = !light.is_local;
      } else if (!item.is_seen) {
        continue;
      } else if (i == kMirrorList) {
        if (!has_mirror || slot == stage.mirror) continue;
        float4 plane = items[world * capacity + stage.mirror].mirror_plane();
        float reach = dot(abs(mul(box.axes, plane.xyz)), box.half_extents);
        if (plane_distance(plane, box.centre) + reach < 0) continue;
        Transform reflection = reflection_in(plane);
        box = box.in_frame(reflection.translation(), reflection.linear());
      }
      let covered = raster_footprint(box, raster_from_view, is_orthographic, size, margin,
                                     sensor.near, sensor.far);
      if (!covered.hasValue) continue;
      Footprint footprint = covered.value;
      footprint.set_instance(slot, Shape.None, item.blends);
      writer.append(world, list, footprint);
    }
  }
}
