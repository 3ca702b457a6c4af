// Helps to fill the slots of `ClassicLook.geoms`, which hold sites, tendons and decorations.
import batch;
import kiln.classic;

// Where the data has a model's `count` sites. One of the rotations is empty.
public struct Sites {
  uint count;
  StructuredBuffer<float3> site_xpos;
  StructuredBuffer<float4> site_xquat;
  StructuredBuffer<Rotation> site_xmat;

  public float3 PositionOf(uint world, uint site) { return Item(world, site, count).In(site_xpos); }
  public Rotation TurnOf(uint world, uint site) {
    let item = Item(world, site, count);
    return Length(site_xquat) != 0 ? RotationOf(item.In(site_xquat)) : item.In(site_xmat);
  }
}

// As MuJoCo works it out for sorting what blends.
public float BoundingRadius(ClassicShape shape, float3 size) {
  if (shape == ClassicShape.Capsule) return size.x + size.z;
  if (shape == ClassicShape.Cylinder) return length(size.xz);
  return shape == ClassicShape.Box ? length(size) : max(size.x, max(size.y, size.z));
}

public void SetRotation(inout ClassicGeom geom, Rotation rotation) {
  for (uint i = 0; i < 9; ++i) geom.matrix[i] = rotation.rows[i / 3][i % 3];
}

// Lays a capsule, a cylinder or a line between two points, by the shortest turn from Z.
public void Connect(inout ClassicGeom geom, ClassicShape shape, float width, float3 from,
                    float3 to) {
  let along = to - from;
  let span = length(along);
  // Near a half turn, the sum of the span and Z would lose its digits.
  let w = along.z >= 0 ? span + along.z : dot(along.xy, along.xy) / (span - along.z);
  let quat = any(along.xy != 0) ? normalize(float4(w, -along.y, along.x, 0))
                                : along.z >= 0 ? float4(1, 0, 0, 0) : float4(0, 1, 0, 0);
  SetRotation(geom, RotationOf(quat));
  geom.shape = span > 0 ? shape : ClassicShape.None;
  geom.position = from + along / 2;
  geom.surface.size = float3(width, width, span / 2);
  geom.surface.bounding_radius = BoundingRadius(shape, geom.surface.size);
}
