// Takes each instance in each world to view space, culls it, and lists its footprints.

import footprint;
import instances;
import lights;
import materials;
import scene;
import sensor;
import shapes;
import view;
import visibility;
import work_queue;

// Rasterising costs by the triangle, and tracing by the pixel. They break even about here.
static const float kTrianglesPerPixel = 40;
// Each region of the picture that a mesh covers looks at all of its clusters again.
static const float kPixelsPerRepeat = 65536;

[ForceInline]
Optional<Footprint> sensor_footprint(Sensor sensor, View view, OrientedBox box) {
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

// Which instance each of a world's slots is for, in a scene with a fixed tree. First come those
// that may move, then one for each sparse pose, and then the nearest of the tree.
struct SlotAssignment {
  StructuredBuffer<FixedTreeState> tree_state;
  StructuredBuffer<uint> moving_instances;
  StructuredBuffer<uint> near_instances;  // [worlds, kNearSlots], or empty.
  StructuredBuffer<Instance> instances;
  Overrides overrides;

  // Gives kNoIndex for a slot that is free. The tree already casts the shadow of one that
  // `is_near`.
  [ForceInline]
  uint instance_in(uint world, uint slot, uint sparse_count, out bool is_near) {
    uint first_sparse = moving_instances.getCount();
    uint first_near = first_sparse + overrides.sparse_poses.columns;
    is_near = slot >= first_near;
    uint index = kNoIndex;
    if (is_near) {
      index = near_instances[world * kNearSlots + slot - first_near];
    } else if (slot < tree_state[0].moving_count) {
      index = moving_instances[slot];
    } else if (slot - first_sparse < sparse_count) {
      uint column = slot - first_sparse;
      uint named = overrides.sparse_pose(world, column).instance;
      bool has_no_slot = named < instances.getCount() && named >= overrides.covered &&
                         instances[named].is_fixed != 0;
      return has_no_slot && overrides.find_sparse(world, named, column) == column ? named
                                                                                  : kNoIndex;
    }
    if (index == kNoIndex || instances[index].is_fixed == 0) return index;
    return overrides.displaces(world, index, instances, sparse_count) != is_near ? index : kNoIndex;
  }
}

struct Projector {
  Sensor sensor;
  Bodies bodies;
  Overrides overrides;
  Ignored ignored;
  FootprintWriter writer;
  MaterialTable materials;
  VisibilityBuffer visibility;
  StructuredBuffer<Instance> instances;
  StructuredBuffer<Mesh> meshes;
  StructuredBuffer<ViewLight> view_lights;
  RWStructuredBuffer<Primitive> primitives;
  RWStructuredBuffer<RasterMesh> raster_meshes;
  RWStructuredBuffer<Bounds> moving_boxes;  // Only for ray queries.

  [ForceInline]
  void project(uint world, View view, uint slot, uint index, bool may_cast_shadow) {
    Shape shape = instances[index].shape;
    if (shape == Shape.None || overrides.visible.get(world, index, 1) == 0) return;
    Instance instance = instances[index];
    uint mesh = overrides.meshes.get(world, index, instance.mesh);
    let sized = Form.of(shape, overrides.sizes.get(world, index, instance.size),
                        overrides.scales.get(world, index, instance.scale), mesh, meshes, world);
    if (!sized.hasValue) return;
    Form form = sized.value;

    // Most of a large world is out of sight, and a bounding sphere shows that cheaply.
    Pose body = bodies.pose_of(world, instance.body);
    Pose on_body = overrides.local_pose(world, index, instance.on_body, view.sparse_count);
    float3 offset = view.offset_to(body, on_body.position);
    float distance = length(offset);
    bool may_be_seen =
        !view.culls(offset, form.radius + distance * kDistanceSlack) && !ignored.contains(instance);
    bool casts_shadow =
        may_cast_shadow && view.shadow_light_count != 0 && instance.casts_shadow != 0;
    if (!may_be_seen && !casts_shadow) return;

    Quaternion view_from_world = view.world_from_view.inverse();
    Quaternion rotation = view_from_world * (body.rotation * on_body.rotation.normalized());
    if (!(distance + abs(rotation.w) < kMaxScale)) return;  // It has no place.
    float3 origin = view_from_world.rotate(offset);
    OrientedBox box = form.box(origin, rotation);
    Optional<Footprint> seen = none;
    uint at = world * writer.lists.slots + slot;
    if (sensor.has(Feature.RayQueries)) {
      moving_boxes[at] = Form.bounds_of(box);
    } else {
      if (may_be_seen) seen = sensor_footprint(sensor, view, box);
      if (!seen.hasValue && !casts_shadow) return;
    }

    uint material = overrides.materials.get(world, index, instance.material);
    if (!materials.contains(material)) material = kNoMaterial;
    float3 eye = -mul(box.axes, origin) / form.scale;
    primitives[at] =
        Primitive(Transform.of(form.object_from(box), eye), index, shape, form.data, material,
                  overrides.colors.get(world, index, instance.color), distance + form.reach());

    if (casts_shadow) {
      bool has_alpha = materials.has_alpha(sensor.features, world, material, true);
      list_shadows(world, view, box, slot, has_alpha, shape == Shape.Mesh && !has_alpha);
    }
    if (!seen.hasValue) return;
    Footprint footprint = seen.value;
    bool has_alpha = materials.has_alpha(sensor.features, world, material, false);
    bool is_opaque_mesh = shape == Shape.Mesh && !has_alpha;
    footprint.set_slot(slot, has_alpha, is_opaque_mesh);
    if (!is_opaque_mesh || !is_rasterized(footprint, meshes[mesh].cluster_lanes.getCount())) {
      writer.append(world, kSensorList, footprint);
      return;
    }
    float3x3 linear = mul(view.raster_from_view(), transpose(box.axes));
    float3 scale = form.scale;
    raster_meshes[at] =
        RasterMesh(Transform.of(float3x3(linear[0] * scale, linear[1] * scale, linear[2] * scale),
                                mul(view.raster_from_view(), origin)),
                   eye, mesh, (scale.x < 0) ^ (scale.y < 0) ^ (scale.z < 0));
    writer.append_rasterized(world, footprint);
  }

  // A fragment has one word for a slot and a triangle.
  bool is_rasterized(Footprint footprint, uint triangles) {
    return sensor.has(Feature.Rasterizing) && triangles != 0 &&
           (triangles - 1) >> visibility.face_bits.x == 0 &&
           is_worth_rasterizing(footprint, triangles);
  }

  [ForceInline]
  void list_shadows(uint world, View view, OrientedBox box, uint slot, bool has_alpha,
                    bool is_deferred) {
    FootprintLists lists = writer.lists;
    for (uint i = 0; i < view.light_count; ++i) {
      ViewLight light = view_lights[world * lists.light_capacity + i];
      if (light.shadow_list() == kNoIndex) continue;
      bool is_shared = light.shadow_list() == lists.last_shadow_list() &&
                       view.shadow_light_count >= lists.per_world;
      Footprint footprint = is_shared ? Footprint.everywhere() : light.footprint(box);
      footprint.set_slot(slot, has_alpha, is_deferred);
      writer.append(world, 1 + light.shadow_list(), footprint);
      if (is_shared) break;
    }
  }
}

// Threads are a world, and every `stride`th of its slots.
[shader("compute")]
[numthreads(1, 64, 1)]
void project(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform Projector projector,
             uniform SlotAssignment assignment, uniform WorkQueue queue,
             StructuredBuffer<View> views) {
  uint world = id.x, slots = projector.writer.lists.slots;
  if (id.y == 0 && views[world].status != ViewStatus.Masked) queue.add(world);
  if (views[world].status != ViewStatus.Valid) return;
  for (uint slot = id.y; slot < slots; slot += stride) {
    if (projector.sensor.has(Feature.RayQueries)) projector.moving_boxes[world * slots + slot] = {};
    uint index = slot;
    bool is_near = false;
    if (projector.sensor.has(Feature.FixedTree))
      index = assignment.instance_in(world, slot, views[world].sparse_count, is_near);
    if (index != kNoIndex) projector.project(world, views[world], slot, index, !is_near);
  }
}
