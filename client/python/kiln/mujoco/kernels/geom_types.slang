// MuJoCo's mjtGeom.
public enum Shape { Plane, HeightField, Sphere, Capsule, Ellipsoid, Cylinder, Box, Mesh, Sdf }

// Along each axis, from a geom's or a site's size. A capsule's leave out its ends.
public float3 HalfExtents(Shape shape, float3 size) {
  if (shape == Shape.Sphere) return size.xxx;
  return shape == Shape.Capsule || shape == Shape.Cylinder ? size.xxy : size;
}
