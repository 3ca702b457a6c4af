// Gives each instance all that its shape has in each world.
import arrays;
import kiln.pose;

// Newton's.
enum GeoType {
  None, Plane, HeightField, Sphere, Capsule, Ellipsoid, Cylinder, Box, Mesh, Cone, ConvexMesh
}
static const int kVisibleFlag = 1;

// A mesh and a material, by the scene's numbers, and the geometry that they were made for.
struct Asset {
  uint64_t source;
  GeoType type;
  float3 barrel;
  int mesh;
  int material;
}

// A shape's geometry, as Newton has it.
struct Geometry {
  GeoType type;
  float3 scale;
  uint64_t source;

  bool IsBarrel() { return type == GeoType.Cylinder && scale.z > 0; }

  // That of the instance that draws it.
  GeoType DrawnType() {
    let is_mesh = IsBarrel() || type == GeoType.HeightField || type == GeoType.ConvexMesh;
    return is_mesh ? GeoType.Mesh : type;
  }

  // As a scene's `sizes` has it.
  float3 Size() {
    switch (type) {
      case GeoType.Plane:  // Its scale is its whole width and length, or 0 for no end.
        return float3(select(scale.xy > 0, scale.xy / 2, float2(asfloat(0x7f800000u))), 0);
      case GeoType.Sphere:
        return scale.xxx;
      case GeoType.Capsule:
      case GeoType.Cylinder:
      case GeoType.Cone:
        return scale.xxy;
      default:
        return scale;
    }
  }

  bool Fits(Asset asset) {
    return asset.type == type && (IsBarrel() ? all(asset.barrel == scale) : asset.source == source);
  }

  // Only a shape that has changed, as by taking another variant, needs more than its `first`.
  int FindAsset(StructuredBuffer<Asset> assets, int first) {
    if (first != kNone && Fits(assets[first])) return first;
    for (int asset = 0; asset < assets.getCount(); ++asset) {
      if (Fits(assets[asset])) return asset;
    }
    return kNone;
  }
}

bool IsDrawn(int flags, float opacity, int drawn_flags) {
  return ((opacity > 0 ? flags : flags & ~kVisibleFlag) & drawn_flags) != 0;
}

// The transfer function of IEC 61966-2-1.
float3 FromSrgb(float3 color) {
  let c = max(color, 0);
  return select(c <= 0.04045, c / 12.92, pow((c + 0.055) / 1.055, 2.4));
}

// Fails the work if a shape should be drawn and cannot be, by a store to `nowhere`, which is empty.
// So arrays on a GPU are checked at every step, with no wait. `allowed_types` has a bit for each
// type of instance that a shape has, or all bits if it is left out on purpose.
[shader("compute")] [numthreads(128, 1, 1)]
void check_shapes(uint3 id : SV_DispatchThreadID, uniform int drawn_flags,
                  StructuredBuffer<int> allowed_types, StructuredBuffer<Asset> assets,
                  StructuredBuffer<int> first_assets, StructuredBuffer<int> shape_flags,
                  StructuredBuffer<float> shape_opacity, StructuredBuffer<GeoType> shape_type,
                  StructuredBuffer<float3> shape_scale, StructuredBuffer<uint64_t> shape_source_ptr,
                  RWStructuredBuffer<int> nowhere) {
  let shape = id.x;
  if (shape >= allowed_types.getCount() || allowed_types[shape] == ~0) return;
  if (!IsDrawn(shape_flags[shape], shape_opacity[shape], drawn_flags)) return;
  Geometry geometry = { shape_type[shape], shape_scale[shape], shape_source_ptr[shape] };
  let type = geometry.DrawnType();
  if (type == GeoType.None) return;
  if ((allowed_types[shape] >> int(type) & 1) == 0 ||
      (type == GeoType.Mesh && geometry.FindAsset(assets, first_assets[shape]) == kNone)) {
    nowhere[shape] = 0;
  }
}

// The scene has normalised the quaternion that an instance was added with, and knows only that one.
Pose Snapped(Pose pose, Pose added) {
  static const float kRounding = 0x1p-22;
  let is_alike = all(abs(pose.quat_wxyz - added.quat_wxyz) <= kRounding);
  return Pose(pose.position, is_alike ? added.quat_wxyz : pose.quat_wxyz);
}

[shader("compute")] [numthreads(128, 1, 1)]
void place_shapes(uint3 id : SV_DispatchThreadID, uniform int drawn_flags,
                  StructuredBuffer<int> shapes, StructuredBuffer<GeoType> instance_types,
                  StructuredBuffer<Pose> added_poses,
                  StructuredBuffer<Asset> assets, StructuredBuffer<int> first_assets,
                  StructuredBuffer<int> shape_flags, StructuredBuffer<float> shape_opacity,
                  StructuredBuffer<GeoType> shape_type, StructuredBuffer<float3> shape_scale,
                  StructuredBuffer<uint64_t> shape_source_ptr,
                  StructuredBuffer<Transform> shape_transform, StructuredBuffer<float3> shape_color,
                  RWStructuredBuffer<Pose> local_poses, RWStructuredBuffer<float3> sizes,
                  RWStructuredBuffer<float3> scales, RWStructuredBuffer<float3> colors,
                  RWStructuredBuffer<int> meshes, RWStructuredBuffer<int> materials) {
  if (id.x >= shapes.getCount()) return;
  let cell = CellOfThread(id.x, shapes.getCount(), instance_types.getCount());
  let shape = shapes[id.x];
  // It is hidden by its place, which leaves the scene's `visible` to the user.
  local_poses[cell.In(local_poses)] = PoseAt(Nowhere());
  if (shape == kNone || !IsDrawn(shape_flags[shape], shape_opacity[shape], drawn_flags)) return;
  Geometry geometry = { shape_type[shape], shape_scale[shape], shape_source_ptr[shape] };
  if (geometry.DrawnType() != instance_types[cell.column]) return;

  if (geometry.DrawnType() == GeoType.Mesh) {
    let asset = geometry.FindAsset(assets, first_assets[shape]);
    if (asset == kNone) return;
    meshes[cell.In(meshes)] = assets[asset].mesh;
    materials[cell.In(materials)] = assets[asset].material;
    scales[cell.In(scales)] = geometry.IsBarrel() ? float3(1) : geometry.scale;
  } else {
    sizes[cell.In(sizes)] = geometry.Size();
  }
  local_poses[cell.In(local_poses)] =
      Snapped(shape_transform[shape].ToPose(), added_poses[cell.column]);
  colors[cell.In(colors)] = FromSrgb(shape_color[shape]);
}
