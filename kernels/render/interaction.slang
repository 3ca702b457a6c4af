// The local geometry where a ray hits a primitive.

import mesh;
import scene;
import shapes;
import view;

// How a ray's origin and direction change from it to the next ray across and down the picture:
// Igehy, "Tracing Ray Differentials" (1999).
struct RayDifferentials {
  Ray dx;
  Ray dy;
}

// Igehy's transfer: how the ray's end moves with one differential, in the plane that has the normal
// `n` there, which faces the ray.
float3 transfer(Ray ray, Ray differential, float3 n) {
  float3 dp = differential.at(ray.t_max);
  return dp - ray.direction * (dot(dp, n) / min(dot(ray.direction, n), -1e-6));
}

// In object space.
struct SurfaceInteraction {
  Shape shape;
  ShapePoint point;
  // These two have any length, and point to one side, which may be either.
  float3 geometric_normal;
  float3 shading_normal;
  float2 uv;
  // The rest is only a mesh's.
  float3 dudp = float3(1, 0, 0);
  float3 dvdp = float3(0, -1, 0);
  float3 color = float3(1);

  // How the UV changes with a small step along the surface.
  [ForceInline]
  float2 duv(float3 dp) {
    if (shape.is(Shape.Mesh)) return { dot(dudp, dp), dot(dvdp, dp) };
    float2 duv = shape_uv(shape, { point.p + dp, point.face, point.parameters }) - uv;
    if (is_revolved(shape, point.face)) duv.x -= round(duv.x);  // It may cross the seam.
    return duv;
  }
}

[ForceInline]
SurfaceInteraction triangle_interaction(Features features, StructuredBuffer<Mesh> meshes, uint mesh,
                                        uint world, ShapePoint at, bool wants_uv, uint uv_set) {
  let vertices = meshes[mesh].vertices;
  uint3 indices = meshes[mesh].indices[at.face].xyz + world * meshes[mesh].vertices_per_world;
  Vertex v0 = vertices[indices.x], v1 = vertices[indices.y], v2 = vertices[indices.z];
  float3 p0 = v0.position.xyz, e1 = v1.position.xyz - p0, e2 = v2.position.xyz - p0;
  // The edges are scaled, since the normal of a tiny triangle would underflow when it is squared.
  float scale = rsqrt(dot(e1, e1) + dot(e2, e2));
  float3 n = cross(e1 * scale, e2 * scale);
  // The barycentric coordinates b follow from their gradients, which are the edges' dual basis.
  float3 n_dual = n * (scale * scale / dot(n, n));
  float3 db1dp = cross(e2, n_dual), db2dp = cross(n_dual, e1);
  float b1 = saturate(dot(db1dp, at.p - p0)), b2 = saturate(dot(db2dp, at.p - p0)),
        b0 = 1 - b1 - b2;

  SurfaceInteraction hit = { Shape.Mesh, at, n, n, float2(at.p.x, -at.p.y) };
  if (features.has(Feature.VertexNormals) && meshes[mesh].has_normals != 0) {
    float3 smooth = b0 * v0.normal() + b1 * v1.normal() + b2 * v2.normal();
    hit.shading_normal = dot(smooth, n) < 0 ? -smooth : smooth;
  }
  if (features.has(Feature.VertexColors)) hit.color = b0 * v0.rgb() + b1 * v1.rgb() + b2 * v2.rgb();
  if (wants_uv && meshes[mesh].has_uvs != 0) {
    float2 uv0 = vertices[indices.x].uv;
    float2 duv1 = vertices[indices.y].uv - uv0, duv2 = vertices[indices.z].uv - uv0;
    if (uv_set == 1 && meshes[mesh].second_uvs.getCount() != 0) {
      let uvs = meshes[mesh].second_uvs;
      uint3 in_world = meshes[mesh].indices[at.face].xyz;
      uv0 = uvs[in_world.x];
      duv1 = uvs[in_world.y] - uv0;
      duv2 = uvs[in_world.z] - uv0;
    }
    hit.uv = uv0 + b1 * duv1 + b2 * duv2;
    hit.dudp = duv1.x * db1dp + duv2.x * db2dp;
    hit.dvdp = duv1.y * db1dp + duv2.y * db2dp;
  }
  return hit;
}

// `p` is in view space, and `face` is an exact shape's, or a mesh's triangle.
[ForceInline]
SurfaceInteraction interaction_at(Features features, StructuredBuffer<Mesh> meshes, uint world,
                                  Primitive primitive, uint face, float3 p, bool wants_uv,
                                  uint uv_set = 0) {
  Shape shape = primitive.shape();
  ShapePoint at = { primitive.object_from_view.apply_point(p), face, primitive.shape_parameters() };
  if (shape.is(Shape.Mesh))
    return triangle_interaction(features, meshes, primitive.mesh(), world, at, wants_uv, uv_set);
  float3 n = shape_normal(shape, at);
  return { shape, at, n, n, wants_uv ? shape_uv(shape, at) : float2(0) };
}
