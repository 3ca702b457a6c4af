// The tables and the meshes that the host writes for the renderer's kernels. The build makes the
// host's structs and constants from this file.

import kiln.attributes;
__exported import kiln.light;
__exported import kiln.material;
__exported import kiln.per_world;
__exported import kiln.pose;

// Stands for the world itself, where a body is asked for.
static const int kNoBody = -1;
static const uint kNoIndex = ~0u;
// Of a classic camera: as many as OpenGL has lights.
static const uint kMaxShadowLights = 8;

enum Shape : uint { None, Plane, Box, Ellipsoid, Capsule, Cylinder, Cone, Mesh, Count }

[HostName("DeviceInstance")]
struct Instance {
  // Half extents or radii. A plane's may be infinite.
  [Default("1, 1, 1")]
  float3 size;
  Shape shape;
  Pose on_body;
  [Default("kNoBody")]
  int body;
  [Default("1, 1, 1")]
  float3 scale;
  [Default("kNoIndex")]
  uint mesh;
  [Default("1, 1, 1")]
  float3 color;
  [Default("kNoIndex")]
  uint material;
  int label;
  [Default("1")]
  uint casts_shadow;
}

[HostName("DeviceVertex")]
struct Vertex {
  // The normal is folded onto an octahedron.
  [FourthWord("uint32_t", "normal")]
  float4 position;
  float2 uv;
  // 16 bits for each channel.
  [Default("0xffffffff, 0xffff")]
  uint2 color;
}

// A BVH is an array of float4 words. Its nodes come first, and then its triangles.
static const uint kChildWords = 2, kNodeWords = 2 * kChildWords, kTriangleWords = 3;
// Its boxes grow by this fraction of their largest coordinate.
static const float kPadding = 0x1p-19;
// Products of three coordinates must stay finite.
static const float kMaxCoordinate = 1e12;
static const uint kLeafBit = 1u << 31;
// A ray's stack has room for this many levels.
static const int kMaxBvhDepth = 48;

// A node of a BVH is two of these.
struct BvhChild {
  // The reference is to a node; or it is kLeafBit, then a leaf's first triangle, then two bits for
  // how many more.
  [FourthWord("uint32_t", "reference")]
  float4 centre;
  // The builder counts the triangles below it.
  [FourthWord("uint32_t", "triangles")]
  float4 half_extents;
}

// The most triangles that a cluster has, and the most distinct positions.
static const uint kClusterLanes = 32;

// Bounds a cluster's triangles and their normals.
struct ClusterBounds {
  // The sine is of the angle from the axis within which the normals lie; 2 if that is no less than
  // a right angle.
  [FourthWord("float", "cone_sine")]
  float4 centre;
  // The axis has length 127, or just less.
  [FourthWord("int8_t", "axis")]
  float4 half_extents;
}

// One of a cluster's positions, and one of its triangles.
struct ClusterLane {
  // The corners are three lanes. The highest bit of the fourth byte says that there is a triangle.
  [FourthWord("uint8_t", "corners")]
  float4 position;
}

// The host's MeshArrays describes the arrays. A deformable mesh has a BVH and vertices for each
// world.
[HostName("DeviceMesh")]
struct Mesh {
  StructuredBuffer<uint4> indices;
  StructuredBuffer<Vertex> vertices;
  StructuredBuffer<float4> bvh;
  StructuredBuffer<ClusterBounds> clusters;
  StructuredBuffer<ClusterLane> cluster_lanes;
  // Empty, or one for each vertex of a world.
  StructuredBuffer<float2> second_uvs;
  float3 centre;
  uint words_per_world;
  float3 half_extents;
  uint vertices_per_world;
  uint has_normals;
  uint has_uvs;
  uint2 unused;
}

static const uint kMapAlphaBit = 1 << uint(Map.Count), kCubeMapBit = 2 * kMapAlphaBit;

// Where one of a material's maps is sampled.
struct MapUvs {
  // The rows of its `uv_transform`.
  [FourthWord("uint32_t", "uv_set")]
  float4 to_u;
  [FourthWord("uint32_t", "unused")]
  float4 to_v;
}

[HostName("DeviceMaterial")]
struct Material {
  MaterialParameters parameters;
  Shading shading;
  // A bit for each Map that it has; kMapAlphaBit if its base colour's alpha counts; and kCubeMapBit
  // if that map is a cube.
  uint maps;
  [Default("Opaque")]
  AlphaMode alpha_mode;
  // A bit for each Map that has a `uv_set` or a `uv_transform`, which only then are read.
  uint maps_with_uvs;
  MapUvs map_uvs[uint(Map.Count)];
}

[HostName("DeviceLight")]
struct Light {
  LightParameters parameters;
  LightKind kind;
  [Default("kNoBody")]
  int body;
  // In the per-world buffer, which the built-in lights are not in.
  [Default("kNoIndex")]
  uint column;
  // Of a sky.
  [Default("kNoIndex")]
  uint texture;
}
