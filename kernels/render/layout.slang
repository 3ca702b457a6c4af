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
  // It is on no body, rigid and finite, so it can be in the tree of fixed scenery.
  uint is_fixed;
}

// A scene that has more fixed instances than this keeps them in one tree for all worlds.
static const uint kMaxFixedWithoutTree = 128;
// Of those, how many of the nearest in sight each world still draws as it does moving ones.
static const uint kNearSlots = 96;

// One counter could not hand out cheap tiles fast enough. Pictures are seldom a multiple of this
// many strips wide, so each shard gets all parts of them. See WorkQueue for the counts.
static const uint kQueueShards = 17, kQueueCounts = 1 + 2 * kQueueShards;

// The host clears a flag to have the device do that again.
struct FixedTreeState {
  uint has_moving_list;
  uint has_tree;
  uint moving_count;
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

// A BVH is an array of records, each three float4 words. The first has the lower and the upper
// corner of its bounds, and the second is its root. A node's children lie in a row: one record for
// a node, and one for each item of a leaf. A triangle's words are its vertices' X, Y and Z, each
// with the triangle's place in the mesh's `indices`.
static const uint kRecordWords = 3, kBvhWidth = 4;
// A reference is a record's index, and then these bits for a leaf's items, or 0 for a node.
static const uint kCountBits = 3;
// Its boxes grow by this fraction of their largest coordinate.
static const float kPadding = 0x1p-19;
// Products of three coordinates must stay finite.
static const float kMaxCoordinate = 1e12;
// No ray has to put off more children than this.
static const int kBvhStackSize = 48;

// Its children's boxes are rounded outwards to a grid of its own: Ylitie, Karras and Laine,
// "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs" (2017).
struct BvhNode {
  // A cell's size along X, Y and Z is the absolute value of the float whose bits are `cell_sizes`,
  // shifted left by 0, 1 and 2 times kCellSizeBits.
  [FourthWord("uint32_t", "cell_sizes")]
  float4 origin;
  // The lower planes and then the upper, in cells, with a byte for each child.
  uint2 x, y, z;
  // A reference to the first child's record; and for each child a byte, which added to that gives
  // its reference. Only the first byte can be 0 and stand for a child.
  uint first_child;
  uint children;
}
static const uint kCellSizeBits = 10;
// A node's box is at most so many cells long, and starts at twice this slack. A child's box grows
// by the slack, which covers the rounding of a ray's test.
static const float kGridCells = 254, kCellSlack = 0x1p-5;
static const float kMinCellSize = 1e-30;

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
  uint records_per_world;
  uint vertices_per_world;
  uint has_normals;
  uint has_uvs;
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
