// A frame's first step: finds each world's view, and takes its lights to view space.

import footprint;
import instances;
import lights;
import scene;
import sensor;
import view;
import work_queue;

// See View.cone_cos_sin.
float2 bounding_cone(Sensor sensor, Lens lens) {
  if (sensor.has(Feature.Lidar) || sensor.has(Feature.Orthographic)) return float2(0);
  float widest = 0;
  for (uint corner = 0; corner < 4; ++corner) {
    float2 pixel = float2(uint2(corner & 1, corner >> 1) * sensor.size) - 0.5;
    float angle = acos(-normalize(camera_ray(sensor, lens, pixel).direction).z);
    widest = angle >= 0 ? max(widest, angle) : kPi;
  }
  // With tangential distortion, the widest ray need not be at a corner.
  widest += sensor.is_linear() ? 0.002 : 0.2;
  return widest < kPi / 2 ? float2(cos(widest), sin(widest)) : float2(0);
}

// [R | t], from the world to OpenCV's axes.
float4x4 extrinsic_matrix(Pose pose) {
  float3x3 axes = pose.rotation.axes();
  float3x3 R = float3x3(axes[0], -axes[1], -axes[2]);
  float3 t = -mul(R, pose.position);
  return { float4(R[0], t.x), float4(R[1], t.y), float4(R[2], t.z), float4(0, 0, 0, 1) };
}

// What the client may write, by world. Those that do not apply are empty.
struct Settings {
  StructuredBuffer<Pose> mounts;
  StructuredBuffer<float4> intrinsics;  // fx, fy, cx, cy
  StructuredBuffer<float4> distortion;  // Two for each.
  StructuredBuffer<Sweep> velocities;
}

// What it may read.
struct Facts {
  RWStructuredBuffer<Pose> poses;
  RWStructuredBuffer<float4> extrinsics;
  RWStructuredBuffer<float4> intrinsics;
  RWStructuredBuffer<uint> numbers;
}

View make_view(uint world, Sensor sensor, Bodies bodies, Settings settings) {
  Pose body = bodies.pose_of(world, sensor.body);
  Pose mount = settings.mounts[world];
  View view = {};
  view.world_from_view = body.rotation * mount.rotation.normalized();
  view.body_position = body.position;
  view.mount_offset = body.rotation.rotate(mount.position);
  view.cone_axis = view.world_from_view.rotate(float3(0, 0, -1));
  view.origin_radius = sensor.longest_origin;
  view.sky_texture = kNoIndex;
  bool is_valid = isfinite(length(view.body_position + view.mount_offset) + view.world_from_view.w);
  if (!sensor.has(Feature.Lidar)) {
    float4 intrinsics = settings.intrinsics[world];
    view.focal_length = intrinsics.xy;
    view.lens = { intrinsics.zw, 1 / intrinsics.xy, {} };
    if (!sensor.is_linear())
      view.lens.distortion = { settings.distortion[2 * world], settings.distortion[2 * world + 1] };
    is_valid &= all(abs(intrinsics) <= 1e12) && all(intrinsics.xy >= 1e-12);
  }
  if (sensor.has(Feature.Sweep)) {
    Quaternion view_from_world = view.world_from_view.inverse();
    Sweep velocity = settings.velocities[world];
    view.sweep = { view_from_world.rotate(velocity.translation) * sensor.sweep_seconds,
                   view_from_world.rotate(velocity.rotation) * sensor.sweep_seconds };
    view.origin_radius += length(view.sweep.translation);
    is_valid &= isfinite(view.origin_radius + length(view.sweep.rotation));
  }
  view.cone_cos_sin = bounding_cone(sensor, view.lens);
  view.body_from_view = Transform.of(transpose(view.world_from_view.axes()), view.mount_offset);
  view.tree_distance = is_valid ? 0 : kInfinity;
  view.status = is_valid ? ViewStatus.Valid : ViewStatus.Invalid;
  return view;
}

// How many frames a world has had, with the one that has this serial.
struct FrameCount {
  uint serial;
  uint number;
}

// A thread for each world. `mask` is empty if all are drawn.
[shader("compute")]
[numthreads(64, 1, 1)]
void prepare(uint3 id: SV_DispatchThreadID, uniform Sensor sensor, uniform Bodies bodies,
             uniform FootprintLists lists, uniform Settings settings, uniform Facts facts,
             StructuredBuffer<uint8_t> mask, StructuredBuffer<Light> lights,
             uniform PerWorld<LightParameters> light_parameters, RWStructuredBuffer<View> views,
             RWStructuredBuffer<ViewLight> view_lights, RWStructuredBuffer<uint> counts,
             RWStructuredBuffer<uint> serials, RWStructuredBuffer<FrameCount> counted,
             uniform Overrides overrides, uniform WorkQueue queue) {
  uint world = id.x;
  if (world >= views.getCount()) return;
  if (world == 0) queue.clear();
  for (uint i = 0; i <= lists.per_world; ++i) counts[lists.rasterized_count_index(world) + i] = 0;
  uint serial = serials[world]++;
  if (mask.getCount() != 0 && mask[world] == 0) {
    views[world].status = ViewStatus.Masked;
    return;
  }

  View view = make_view(world, sensor, bodies, settings);
  view.sparse_count = overrides.sparse_count(world);
  // A frame that runs again keeps its number, and so its noise.
  FrameCount count = counted[world];
  if (count.serial != serial) count = { serial, facts.numbers[world] + 1 };
  counted[world] = count;
  view.frame_number = facts.numbers[world] = count.number;
  Pose pose = { view.body_position + view.mount_offset, view.world_from_view };
  facts.poses[world] = pose;
  if (!sensor.has(Feature.Lidar)) {
    float4x4 extrinsics = extrinsic_matrix(pose);
    for (uint row = 0; row < 4; ++row) facts.extrinsics[4 * world + row] = extrinsics[row];
    facts.intrinsics[world] = settings.intrinsics[world];
  }

  Quaternion view_from_world = view.world_from_view.inverse();
  for (uint i = 0; i < lists.light_capacity; ++i) {
    Light light = lights[i];
    if (light.kind == LightKind.None) continue;
    LightParameters values = light_parameters.get(world, light.column, light.parameters);
    Pose body = bodies.pose_of(world, light.body);
    float3 position = view_from_world.rotate(view.offset_to(body, values.position));
    float3 direction = normalize(view_from_world.rotate(body.rotation.rotate(values.direction)));
    if (light.kind == LightKind.Headlight) direction = float3(0, 0, -1);
    if (light.kind == LightKind.Point && !isfinite(direction.x)) direction = float3(0, 0, -1);

    if (light.kind == LightKind.Ambient) {
      view.ambient.rgb += values.color;
    } else if (light.kind == LightKind.Sky) {
      view.sky.rgb = values.color;
      view.sky_texture = light.texture;
    } else if (isfinite(length(position) + length(direction)) &&
               max_component(max(abs(values.color), abs(values.specular_color))) > 0) {
      uint shadow_list = kNoIndex;
      if (lists.per_world > 1 && values.shadow > 0 && light.kind != LightKind.Headlight)
        shadow_list = min(view.shadow_light_count++, lists.last_shadow_list());
      view_lights[world * lists.light_capacity + view.light_count++] =
          ViewLight(light.kind, shadow_list, values, position, direction);
    }
  }
  views[world] = view;
}
