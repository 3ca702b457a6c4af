// Takes each instance in each world to view space, culls it, and lists its footprints.

import footprint;
import instances;
import lights;
import materials;
import scene;
import sensor;
import shapes;
import view;

// Of a bounding sphere, so that a ray's test stays finite.
static const float kMaxRadius = 1e15;

// Rasterising costs by the triangle, and tracing by the pixel. They break even about here.
static const float kTrianglesPerPixel = 120;
// Each region of the picture that a mesh covers looks at all of its clusters again.
static const float kPixelsPerRepeat = 65536;

[ForceInline]
Optional<Footprint> sensor_footprint(Sensor sensor, View view, OrientedBox box) {
  if (sensor.has(Feature.RayQueries)) return Footprint.everywhere();
  if (sensor.is_linear()) {
    float margin = kMarginPixels + (sensor.has(Feature.Supersampling) ? 0.5 : 0);
    return raster_footprint(box, view.raster_from_view(), sensor.has(Feature.Orthographic),
                            sensor.size, margin, sensor.near, sensor.far);
  }
  Footprint footprint = spherical_footprint(
      sensor.has(Feature.Lidar) ? box : box.in_frame(float3(0), kGridFromCamera),
      view.origin_radius);
  if (footprint.t_min() > sensor.far && !sensor.has(Feature.RadialTangential)) return none;
  return footprint;
}

bool is_worth_rasterizing(Footprint footprint, uint triangles) {
  float2 size = float2(footprint.last() - footprint.first() + 1);
  float pixels = size.x * size.y;
  return triangles * (1 + pixels / kPixelsPerRepeat) < (pixels + 8) * kTrianglesPerPixel;
}

// Threads are a world, and every `stride`th slot of the instance table.
[shader("compute")]
[numthreads(1, 64, 1)]
void project(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform Sensor sensor,
             uniform Bodies bodies, uniform Overrides overrides, uniform FootprintWriter writer,
             StructuredBuffer<Instance> instances, StructuredBuffer<Mesh> meshes,
             uniform MaterialTable materials, uniform Ignored ignored, StructuredBuffer<View> views,
             StructuredBuffer<ViewLight> view_lights, RWStructuredBuffer<Primitive> primitives,
             RWStructuredBuffer<RasterMesh> raster_meshes) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  View view = views[world];
  FootprintLists lists = writer.lists;
  for (uint slot = id.y; slot < lists.instance_capacity; slot += stride) {
    Shape shape = instances[slot].shape;
    if (shape == Shape.None || overrides.visible.get(world, slot, 1) == 0) continue;
    Instance instance = instances[slot];

    ObjectBounds bounds;
    uint mesh = overrides.meshes.get(world, slot, instance.mesh);
    if (shape != Shape.Mesh) {
      bounds = ObjectBounds.of_shape(shape, overrides.sizes.get(world, slot, instance.size));
    } else if (mesh < meshes.getCount() && meshes[mesh].indices.getCount() != 0) {
      bounds = ObjectBounds.of_mesh(meshes[mesh], mesh, world);
    } else {
      continue;
    }
    float3 scale = bounds.scale * overrides.scales.get(world, slot, instance.scale);
    float3 half_extents = bounds.half_extents * abs(scale);
    float radius = length(abs(bounds.centre * scale) + half_extents);

    // Most of a large world is out of sight, and a bounding sphere shows that cheaply.
    Pose body = bodies.pose_of(world, instance.body);
    Pose on_body = overrides.local_pose(world, slot, instance.on_body);
    float3 offset = view.offset_to(body, on_body.position);
    float distance = length(offset);
    bool may_be_seen =
        !view.culls(offset, radius + distance * kDistanceSlack) && !ignored.contains(instance);
    bool casts_shadow = view.shadow_light_count != 0 && instance.casts_shadow != 0;
    if (!may_be_seen && !casts_shadow) continue;

    Quaternion view_from_world = view.world_from_view.inverse();
    Quaternion rotation = view_from_world * (body.rotation * on_body.rotation.normalized());
    float3 origin = view_from_world.rotate(offset);
    OrientedBox box = { origin + rotation.rotate(bounds.centre * scale), rotation.axes(),
                        half_extents };
    // What has no place or no size is not drawn.
    if (!(distance + abs(rotation.w) < kMaxScale) || !all(abs(scale) >= kMinScale) ||
        !all(abs(scale) <= kMaxScale) || !all(half_extents >= 0) ||
        !(radius < kMaxRadius || shape == Shape.Plane)) {
      continue;
    }

    uint material = overrides.materials.get(world, slot, instance.material);
    if (!materials.contains(material)) material = kNoMaterial;
    bool has_cut_outs = false, blends = false;
    if (sensor.has(Feature.CutOuts) || sensor.has(Feature.Blending)) {
      let resolved = materials.resolve(sensor.features, world, material);
      has_cut_outs = resolved.cuts_out(resolved.min_alpha());
      blends = resolved.opacity(resolved.min_alpha()) < 1;
    }

    Optional<Footprint> seen = none;
    if (may_be_seen) seen = sensor_footprint(sensor, view, box);
    if (!seen.hasValue && !casts_shadow) continue;

    uint index = world * lists.instance_capacity + slot;
    float3 eye = -mul(box.axes, origin) / scale;
    primitives[index].object_from_view = { float4(box.axes[0] / scale.x, eye.x),
                                           float4(box.axes[1] / scale.y, eye.y),
                                           float4(box.axes[2] / scale.z, eye.z) };
    if (shape == Shape.Mesh) primitives[index].bvh = meshes[mesh].bvh;
    float error_bound = (distance + (shape == Shape.Plane ? 0 : radius)) / (1 << 20);
    primitives[index].set(shape, bounds.data, material, error_bound,
                          overrides.colors.get(world, slot, instance.color), instance.label);

    for (uint i = 0; i < view.light_count && casts_shadow; ++i) {
      ViewLight light = view_lights[world * lists.light_capacity + i];
      if (light.shadow_list() == kNoIndex) continue;
      bool is_shared = light.shadow_list() == lists.last_shadow_list() &&
                       view.shadow_light_count >= lists.per_world;
      Footprint footprint = is_shared ? Footprint.everywhere() : light.footprint(box);
      footprint.set_instance(slot, shape, has_cut_outs || blends);
      writer.append(world, 1 + light.shadow_list(), footprint);
      if (is_shared) break;
    }
    if (!seen.hasValue) continue;

    Footprint footprint = seen.value;
    footprint.set_instance(slot, shape, has_cut_outs);
    uint triangles = shape == Shape.Mesh ? meshes[mesh].cluster_lanes.getCount() : 0;
    if (!sensor.has(Feature.Rasterizing) || has_cut_outs || triangles == 0 ||
        !TriangleIds(lists.instance_capacity).can_name(triangles) ||
        !is_worth_rasterizing(footprint, triangles)) {
      writer.append(world, kSensorList, footprint);
      continue;
    }
    float3x3 linear = mul(view.raster_from_view(), transpose(box.axes));
    float3 shift = mul(view.raster_from_view(), origin);
    float handedness = ((scale.x < 0) ^ (scale.y < 0) ^ (scale.z < 0)) ? -1 : 1;
    raster_meshes[index] = { { float4(linear[0] * scale, shift.x),
                               float4(linear[1] * scale, shift.y),
                               float4(linear[2] * scale, shift.z) },
                             float4(eye, handedness),
                             meshes[mesh].clusters,
                             meshes[mesh].cluster_lanes };
    writer.append_rasterized(world, footprint);
  }
}
