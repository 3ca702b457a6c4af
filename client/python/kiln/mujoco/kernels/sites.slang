// Turns a batched model's sites into classic geoms.
import batch;
import classic_geoms;
import geom_types;
import kiln.classic;
import surfaces;

// One that has a slot.
struct Site {
  uint id;
  uint slot;
  // Where its mesh is in its frame, if it has one.
  float3 mesh_position;
  Rotation mesh_rotation;
}

ClassicShape ClassicShapeOf(Shape shape) {
  switch (shape) {
    case Shape.Sphere:
    case Shape.Ellipsoid: return ClassicShape.Ellipsoid;
    case Shape.Capsule: return ClassicShape.Capsule;
    case Shape.Cylinder: return ClassicShape.Cylinder;
    case Shape.Box: return ClassicShape.Box;
    case Shape.Mesh: return ClassicShape.Mesh;
    default: return ClassicShape.None;
  }
}

// The model has `count` sites. A row of `meshes` has the scene's index, or -1, for each of `drawn`.
[shader("compute")] [numthreads(128, 1, 1)]
void apply_sites(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint count,
                 StructuredBuffer<Site> drawn, StructuredBuffer<int> meshes,
                 StructuredBuffer<uint8_t> are_shown, StructuredBuffer<Shape> site_type,
                 StructuredBuffer<float3> site_size, StructuredBuffer<float4> site_rgba,
                 StructuredBuffer<int> site_matid, uniform Materials materials,
                 RWStructuredBuffer<ClassicGeom> geoms) {
  let item = ItemOfThread(id.x, Length(drawn));
  if (!worlds.Has(item.world)) return;
  let site = Item(item.world, item.In(drawn).id, count);
  let shape = ClassicShapeOf(site.In(site_type));
  var surface = materials.SurfaceOf(item.world, site.In(site_rgba), site.In(site_matid));
  surface.size = HalfExtents(site.In(site_type), site.In(site_size));
  surface.bounding_radius = BoundingRadius(shape, surface.size);

  let place = worlds.Place(geoms, item.world, item.In(drawn).slot);
  geoms[place].shape = site.In(are_shown) != 0 && surface.rgba.a != 0 ? shape : ClassicShape.None;
  geoms[place].mesh = item.In(meshes);
  geoms[place].surface = surface;
}

[shader("compute")] [numthreads(128, 1, 1)]
void move_sites(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, StructuredBuffer<Site> drawn,
                uniform Sites sites, RWStructuredBuffer<ClassicGeom> geoms) {
  let item = ItemOfThread(id.x, Length(drawn));
  if (!worlds.Has(item.world)) return;
  let site = item.In(drawn);
  var position = sites.PositionOf(item.world, site.id);
  var rotation = sites.TurnOf(item.world, site.id);
  let place = IfWorkedOut(IsPlaced(position, any(rotation.rows[0] != 0)), worlds.Place(geoms, item.world, site.slot));
  if (geoms[place].shape == ClassicShape.Mesh) {
    position += rotation.Turn(site.mesh_position);
    let rows = site.mesh_rotation.rows;
    let own = float3x3(rows[0], rows[1], rows[2]);
    for (uint i = 0; i < 3; ++i) rotation.rows[i] = mul(rotation.rows[i], own);
  }
  geoms[place].position = position;
  SetRotation(geoms[place], rotation);
}
