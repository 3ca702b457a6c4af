// Makes an item of each instance and each geom in each world, and finds the mirror and the horizon.

import instances;
import materials;
import sensor;
import shapes;
import state;
import view;

static const float kLeastOpaqueAlpha = 0.995, kAlphaFromBehind = 0.3;
// An endless plane has this many cells along a side, which is this many times the far distance, and
// two steps. An instance follows the camera, in steps that leave its texture where it was.
static const float kEndlessCells = 200, kEndlessReach = 2.1;
// Planes are the last of what blends.
static const float kDistanceOfPlanes = 1e10;

// An instance or a geom, before its object space is known.
struct Placement {
  ClassicShape shape;
  uint mesh;
  float3 size;
  Transform view_from_local;
}

// Gives a plane's item its extent and cells, and returns where its centre moves to.
float2 lay_out_plane(inout Item item, float2 scale, float2 eye, ClassicSettings settings,
                     float far) {
  bool2 is_endless = isinf(item.parameters);
  float2 repeat = item.surface.texture_repeat;
  float2 step = select(repeat > 0, 2 / repeat, float2(kEndlessReach * far / (kEndlessCells - 2)));
  float2 endless_cell = (kEndlessReach * far + 2 * step) / kEndlessCells;
  float2 cell = 2 * max(item.surface.size.z / scale, 1 / (kEndlessCells - 2));
  if (!(item.surface.size.z > 0)) cell = float2(2.0 / settings.quads);
  item.cell_size = select(is_endless, endless_cell, cell);
  item.parameters = select(is_endless, endless_cell * (kEndlessCells / 2), float2(1));
  item.half_extents = float3(item.parameters, 0);
  return select(is_endless, 2 * step * round(eye / (2 * step)), float2(0));
}

// `scale` is that of its object space.
void map_texture(inout Item item, float3 scale, bool has_uvs, bool is_endless,
                 ClassicSettings settings) {
  ClassicSurface surface = item.surface;
  bool is_mesh = item.shape == ClassicShape.Mesh, is_uniform = surface.is_texture_uniform != 0;
  float2 size = select(surface.size.xy > 0, surface.size.xy, float2(1));
  float2 repeat = surface.texture_repeat, by_size = is_uniform ? size : float2(1);
  item.uses_uvs = !item.has_cube_map && (is_mesh ? has_uvs : settings.shapes_have_uvs != 0);
  if (item.has_cube_map) {
    item.texture_scale = is_uniform ? surface.size : float3(1);
    if (item.shape == ClassicShape.Plane && surface.size.z > 0) item.texture_scale *= scale;
  } else if (!item.uses_uvs) {
    item.texture_scale =
        float3(repeat * by_size / (is_mesh ? size : float2(1)) * float2(0.5, -0.5), 0);
    item.texture_offset = -0.5;
  } else if (settings.shapes_have_uvs != 0) {
    item.texture_scale = float3(select(repeat > 0, repeat, float2(1)) * by_size, 0);
    item.texture_offset = is_endless ? -0.5 : 0;
  } else {
    item.texture_scale = float3(1);
  }
}

struct ItemBuilder {
  Sensor sensor;
  StructuredBuffer<Mesh> meshes;
  MaterialTable materials;
  RWStructuredBuffer<WorldState> states;

  // Completes an item that has its surface. What has no place or no size gets no shape.
  void place(uint world, uint slot, Placement placement, inout Item item) {
    ClassicSettings settings = states[world].settings;
    ClassicShape shape = placement.shape;
    ObjectBounds bounds = { float3(0), float3(0, 0, 1), float3(1, 1, placement.size.z), uint2(0) };
    bool has_uvs = false;
    if (shape == ClassicShape.Mesh) {
      uint mesh = placement.mesh;
      if (mesh >= meshes.getCount() || meshes[mesh].indices.getCount() == 0) return;
      bounds = ObjectBounds.of_mesh(meshes[mesh], mesh, world);
      item.bvh = meshes[mesh].bvh;
      item.first_record = bounds.data.x;
      item.mesh = mesh;
      has_uvs = meshes[mesh].has_uvs != 0;
    } else if (shape != ClassicShape.Line) {
      bounds = ObjectBounds.of_shape(Shape(uint(shape)), placement.size);
      item.parameters = asfloat(bounds.data);
      if (shape == ClassicShape.Capsule) {  // Its caps are as high as the mean of its radii.
        bounds.scale.z = (bounds.scale.x + bounds.scale.y) / 2;
        item.parameters.x = abs(placement.size.z) / bounds.scale.z;
        bounds.half_extents.z = 1 + item.parameters.x;
      }
    }
    item.centre = bounds.centre;
    item.half_extents = bounds.half_extents;
    float3x3 linear = placement.view_from_local.linear();
    float3 origin = placement.view_from_local.translation();
    float3 eye = placement.view_from_local.inverse().translation();
    item.distance = length(origin) - item.surface.bounding_radius;

    bool is_plane = shape == ClassicShape.Plane, is_behind = is_plane && eye.z < 0;
    bool2 is_endless = is_plane & isinf(item.parameters);
    if (is_plane) {
      // A geom's is where its scene has put it.
      if (item.instance == kNoIndex) eye.xy = float2(0);
      origin += mul(linear,
                    float3(lay_out_plane(item, bounds.scale.xy, eye.xy, settings, sensor.far), 0));
      item.distance = kDistanceOfPlanes;
    }
    item.view_from_object = Transform.of(
        { linear[0] * bounds.scale, linear[1] * bounds.scale, linear[2] * bounds.scale }, origin);
    item.object_from_view = item.view_from_object.inverse();
    if (!(length(origin) + length(item.half_extents) + length(item.object_from_view.translation()) +
              abs(item.distance) <
          kMaxScale * kMaxScale)) {
      return;
    }
    item.shape = shape;
    item.is_lit &= shape != ClassicShape.Line;
    item.casts_shadow &= shape != ClassicShape.Line;
    item.is_two_sided |= is_behind;
    item.blends = settings.blending != ClassicBlending.Opaque &&
                  (item.surface.rgba.a < kLeastOpaqueAlpha || is_behind);
    if (is_behind) item.surface.rgba.a *= kAlphaFromBehind;

    let shown = materials.color_map(item.surface.texture);
    item.texture = shown.has_maps() ? shown.texture(Map.BaseColor) : kNoIndex;
    item.has_cube_map = shown.has_cube_map();
    item.has_map_alpha = shown.has_map_alpha();
    map_texture(item, bounds.scale, has_uvs, any(is_endless), settings);

    if (!item.is_seen) return;
    if ((is_plane || shape == ClassicShape.Box) && !item.blends && item.surface.reflectance > 0)
      InterlockedMin(states[world].mirror, slot);
    if (all(is_endless)) InterlockedMin(states[world].horizon, slot);
  }
}

// The look that its material gives an instance whose `classic_surfaces` are as added.
ClassicSurface surface_of(ResolvedMaterial material, Shape shape, float3 size) {
  MaterialParameters parameters = material.parameters;
  bool is_shiny = material.shading == Shading.BlinnPhong && parameters.shininess > 0;
  ClassicSurface surface = {};
  surface.rgba = float4(parameters.base_color.rgb, material.opacity(parameters.base_color.a));
  surface.emission = parameters.glow;
  surface.specular = is_shiny ? parameters.specular : 0;
  surface.shininess = parameters.shininess / kMaxShininess;
  surface.texture_repeat = parameters.uv_scale;
  surface.texture = material.has(Map.BaseColor) ? material.first_texture / uint(Map.Count) : -1.0;
  if (shape != Shape.Mesh) surface.size = select(size > kMaxScale, float3(0), size);
  if (shape == Shape.Plane) surface.size.z = 0;
  return surface;
}

// Threads are a world, and every `stride`th slot. The instances come first, from the highest index
// down, so that the lowest is seen where they coincide.
[shader("compute")]
[numthreads(1, 64, 1)]
void place(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform ItemBuilder builder,
           uniform FootprintLists lists, uniform Bodies bodies, uniform Overrides overrides,
           uniform PerWorld<ClassicSurface> classic_surfaces, uniform Rows<ClassicGeom> geoms,
           StructuredBuffer<Instance> instances, uniform Ignored ignored,
           StructuredBuffer<View> views, RWStructuredBuffer<Item> items) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  View view = views[world];
  Quaternion view_from_world = view.world_from_view.inverse();
  for (uint slot = id.y; slot < lists.capacity; slot += stride) {
    Item item;
    item.texture_offset = 0;
    item.is_two_sided = false;
    Placement placement = {};
    if (slot < instances.getCount()) {
      uint index = instances.getCount() - 1 - slot;
      Instance instance = instances[index];
      if (instance.shape != Shape.None && overrides.visible.get(world, index, 1) != 0) {
        Pose body = bodies.pose_of(world, instance.body);
        Pose on_body =
            overrides.local_pose(world, index, instance.on_body, views[world].sparse_count);
        float3x3 axes = (view_from_world * (body.rotation * on_body.rotation.normalized())).axes();
        float3 scale = overrides.scales.get(world, index, instance.scale);
        float3x3 scaled = { axes[0] * scale.x, axes[1] * scale.y, axes[2] * scale.z };
        float3 origin = view_from_world.rotate(view.offset_to(body, on_body.position));
        placement = { ClassicShape(uint(instance.shape)),
                      overrides.meshes.get(world, index, instance.mesh),
                      overrides.sizes.get(world, index, instance.size),
                      Transform.of(transpose(scaled), origin) };

        uint material = overrides.materials.get(world, index, instance.material);
        let resolved = builder.materials.resolve(
            builder.sensor.features, world,
            builder.materials.contains(material) ? material : kNoMaterial);
        item.surface = classic_surfaces.get(world, index,
                                            surface_of(resolved, instance.shape, placement.size));
        item.surface.rgba.rgb *= overrides.colors.get(world, index, instance.color);
        item.label = instance.label;
        item.instance = index;
        item.is_seen = !ignored.contains(instance);
        item.is_lit = resolved.shading != Shading.Unlit;
        item.casts_shadow = instance.casts_shadow != 0;
      }
    } else if (slot - instances.getCount() < geoms.columns) {
      ClassicGeom geom = geoms.get(world, slot - instances.getCount());
      let m = geom.matrix;
      float3x3 linear = mul(transpose(view_from_world.axes()),
                            float3x3(m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]));
      float3 origin =
          view_from_world.rotate(geom.position - view.body_position - view.mount_offset);
      placement = { geom.shape, geom.mesh, geom.surface.size, Transform.of(linear, origin) };
      if (geom.shape == ClassicShape.Plane)
        placement.size = select(placement.size > 0, placement.size, float3(kInfinity));
      item.surface = geom.surface;
      item.label = geom.label;
      item.instance = kNoIndex;
      item.is_seen = item.is_lit = true;
      item.is_two_sided = geom.is_two_sided != 0;
      item.casts_shadow = geom.casts_shadow != 0;
    }
    uint index = lists.item_index(world, slot);
    items[index].shape = ClassicShape.None;
    if (placement.shape == ClassicShape.None || uint(placement.shape) > uint(ClassicShape.Line))
      continue;
    builder.place(world, slot, placement, item);
    items[index] = item;
  }
}
