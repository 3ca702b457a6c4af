// Turns a batched model's geoms and materials into a scene's per-world buffers.
import batch;
import geom_types;
import kiln.classic;
import kiln.material;
import materials;
import surfaces;
import visibility;

// One of a geom's instances.
struct Instance {
  uint geom;
  Shape shape;
  uint index;
  uint material;
}

// What the host knows of it in one world.
struct State {
  uint is_shown;
  uint repeats_as_given;
  int mesh;
}

static const float kInfinity = asfloat(0x7f800000);

// As `sizes` has it.
float3 SizeOf(Shape shape, float3 size) {
  if (shape == Shape.Plane) return float3(select(size.xy > 0, size.xy, kInfinity), 0);
  return HalfExtents(shape, size);
}

// The scale and offset that one repeat of a texture needs.
float3 UvTransform(Shape shape, bool repeats_as_given, float2 size, bool is_uniform) {
  if (repeats_as_given) return float3(1, 1, 0);
  let known = select(size > 0, size, 1);
  let scale = is_uniform ? known : float2(1);
  if (shape >= Shape.Mesh) return float3(scale / known / 2, -0.5);
  if (any(isinf(size))) return float3(select(isinf(size), 0.5, scale), -0.5);
  return float3(scale, 0);
}

// A row of `maps` has a material's index for no texture, and then for each of `textures`. `meshes`
// is empty while each instance has the mesh that it was added with. A material has `roles` ids in
// `mat_texid`. Only the first `shaped` of the scene's instances have sizes and meshes that differ.
[shader("compute")] [numthreads(128, 1, 1)]
void apply_geoms(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint geoms,
                 uniform uint materials, uniform uint textures, uniform uint roles,
                 uniform uint rgb_role, uniform uint shaped,
                 StructuredBuffer<Instance> instances, StructuredBuffer<State> states,
                 StructuredBuffer<float> maps, StructuredBuffer<float3> geom_size,
                 StructuredBuffer<float4> geom_rgba, StructuredBuffer<int> geom_matid,
                 StructuredBuffer<float4> mat_rgba, StructuredBuffer<int> mat_texid,
                 StructuredBuffer<float2> mat_texrepeat, StructuredBuffer<uint8_t> mat_texuniform,
                 StructuredBuffer<float> mat_emission, StructuredBuffer<float> mat_specular,
                 StructuredBuffer<float> mat_shininess, RWStructuredBuffer<float3> sizes,
                 uniform Visibility visibility, RWStructuredBuffer<int> meshes,
                 RWStructuredBuffer<MaterialParameters> parameters) {
  let item = ItemOfThread(id.x, Length(instances));
  if (!worlds.Has(item.world)) return;
  let instance = item.In(instances);
  let state = item.In(states);
  let geom = Item(item.world, instance.geom, geoms);
  let material = Item(item.world, geom.In(geom_matid), materials);
  let rgba = ColorOf(geom.In(geom_rgba), material, mat_rgba);
  let size = SizeOf(instance.shape, geom.In(geom_size));
  let row = worlds.Place(parameters, item.world, instance.material);

  var made = parameters[row];
  var map = 0u;
  if (Exists(material)) {
    SetSurface(made, rgba, material.In(mat_specular), material.In(mat_shininess),
               material.In(mat_emission));
    let layer = Item(item.world, material.index * roles + rgb_role, materials * roles);
    let texture = uint(layer.In(mat_texid));
    if (texture < textures) map = texture + 1;
    let transform = UvTransform(instance.shape, state.repeats_as_given != 0, size.xy,
                                material.In(mat_texuniform) != 0);
    made.uv_scale = material.In(mat_texrepeat) * transform.xy;
    made.uv_offset = transform.zz;
  } else {
    SetSurface(made, rgba);
  }
  made.maps = Item(item.world, map, textures + 1).In(maps);
  parameters[row] = made;

  visibility.Set(worlds, item.world, instance.index, geom.index, state.is_shown != 0 ? rgba.a : 0);
  if (instance.index >= shaped) return;
  if (instance.shape != Shape.HeightField && instance.shape < Shape.Mesh) {
    sizes[worlds.Place(sizes, item.world, instance.index)] = size;
  } else if (meshes.getCount() != 0 && state.is_shown != 0) {
    meshes[worlds.Place(meshes, item.world, instance.index)] = state.mesh;
  }
}

// Whether it is the mirror, if it is the first such that a classic camera draws.
bool Reflects(Shape shape, ClassicSurface surface) {
  static const float kLeastOpaqueAlpha = 0.995;
  return (shape == Shape.Plane || shape == Shape.Box) && surface.reflectance > 0 &&
         surface.rgba.a >= kLeastOpaqueAlpha;
}

// Gives classic cameras what the geoms' materials cannot hold. Only the first `in_order` instances
// are drawn in the order of their geoms, and `states` is read only if there are others.
[shader("compute")] [numthreads(128, 1, 1)]
void finish_geoms(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint geoms,
                  uniform uint in_order, StructuredBuffer<Instance> instances,
                  StructuredBuffer<State> states, StructuredBuffer<float3> geom_size,
                  StructuredBuffer<float> geom_rbound, StructuredBuffer<float4> geom_rgba,
                  StructuredBuffer<int> geom_matid, uniform Materials materials,
                  RWStructuredBuffer<ClassicSurface> surfaces) {
  let item = ItemOfThread(id.x, Length(instances));
  if (!worlds.Has(item.world)) return;
  let instance = item.In(instances);
  let geom = Item(item.world, instance.geom, geoms);
  var surface = materials.SurfaceOf(item.world, geom.In(geom_rgba), geom.In(geom_matid));
  surface.size = HalfExtents(instance.shape, geom.In(geom_size));
  surface.bounding_radius = geom.In(geom_rbound);
  // It must not take the mirror from a geom with a lower id, which is drawn after it.
  for (uint i = 0; item.index >= in_order && i < item.index; ++i) {
    if (!Reflects(instance.shape, surface)) break;
    let other = Item(item.world, instances[i].geom, geoms);
    if (other.index >= geom.index || Item(item.world, i, item.count).In(states).is_shown == 0)
      continue;
    let its = materials.SurfaceOf(item.world, other.In(geom_rgba), other.In(geom_matid));
    if (Reflects(instances[i].shape, its)) surface.reflectance = 0;
  }
  surfaces[worlds.Place(surfaces, item.world, instance.index)] = BeyondMaterial(surface);
}
