// Gives a deformable mesh its vertices and its BVH in each world. The BVH keeps the topology that
// it was built with, and its boxes are refitted from the leaves up.

import bvh_node;
import mesh;
import scene;
import view;

static const uint kThreads = 256;

// The host's MeshArrays describes the arrays. Those of the rest pose serve all worlds.
struct DeformableMesh {
  StructuredBuffer<float3> positions;  // [worlds, vertices], from the client.
  StructuredBuffer<uint4> indices;
  StructuredBuffer<Vertex> rest_vertices;
  StructuredBuffer<float4> rest_bvh;
  StructuredBuffer<uint> fans;
  StructuredBuffer<uint> levels;
  RWStructuredBuffer<Vertex> vertices;
  RWStructuredBuffer<float4> bvh;

  uint first_record(uint world) { return world * (rest_bvh.getCount() / kRecordWords); }

  float3x3 triangle(uint world, uint index) {
    uint3 at = indices[index].xyz + world * rest_vertices.getCount();
    return { positions[at.x], positions[at.y], positions[at.z] };
  }

  // Its normal is the mean of its triangles', weighted by their areas.
  void update_vertex(uint world, uint index) {
    float3 normal = float3(0);
    for (uint i = fans[index]; i < fans[index + 1]; ++i) {
      float3x3 p = triangle(world, fans[i]);
      float3 area = cross(p[1] - p[0], p[2] - p[0]);
      if (isfinite(area.x + area.y + area.z)) normal += area;
    }
    uint at = world * rest_vertices.getCount() + index;
    vertices[at] = rest_vertices[index].moved(positions[at], normal);
  }

  // A triangle with a vertex out of range is left out, as NaNs that no ray hits.
  Bounds refit_leaf(uint world, BvhReference leaf) {
    Bounds bounds = {};
    for (uint record = leaf.record(); record < leaf.record() + leaf.items(); ++record) {
      float name = rest_bvh[first_word(record)].w;
      float3x3 p = triangle(world, asuint(name));
      bool is_valid = all(abs(p[0]) <= kMaxCoordinate) && all(abs(p[1]) <= kMaxCoordinate) &&
                      all(abs(p[2]) <= kMaxCoordinate);
      if (is_valid) bounds.extend(Bounds(min(p[0], min(p[1], p[2])), max(p[0], max(p[1], p[2]))));
      [ForceUnroll]
      for (uint axis = 0; axis < 3; ++axis) {
        bvh[first_word(first_record(world) + record) + axis] =
            float4(is_valid ? transpose(p) [axis] : float3(kNan), name);
      }
    }
    return padded(bounds);
  }

  // The nodes among its children have been refitted.
  void refit_node(uint world, uint record) {
    uint first = first_record(world);
    BvhNode node = BvhNode.load(rest_bvh, record);
    Bounds boxes[kBvhWidth];
    [ForceUnroll]
    for (uint i = 0; i < kBvhWidth; ++i) {
      BvhReference child = node.child(i);
      boxes[i] = !node.has_child(i) ? Bounds()
                 : child.is_node()  ? BvhNode.load(bvh, first + child.record()).bounds()
                                    : refit_leaf(world, child);
    }
    Bounds bounds = node.fit(boxes);
    node.first_child += first << kCountBits;
    node.store(bvh, first + record);
    if (record == BvhReference.root(0).record()) store_bvh_bounds(bvh, first, bounds);
  }
}

// A group for each world.
[shader("compute")]
[numthreads(1, kThreads, 1)]
void refit(uint3 id: SV_DispatchThreadID, uniform DeformableMesh mesh,
           StructuredBuffer<View> views) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  for (uint i = id.y; i < mesh.rest_vertices.getCount(); i += kThreads)
    mesh.update_vertex(world, i);
  for (uint level = mesh.levels[0] - 1; level > 0; --level) {
    for (uint i = mesh.levels[level - 1] + id.y; i < mesh.levels[level]; i += kThreads)
      mesh.refit_node(world, mesh.levels[i]);
    // In Kiln it orders buffers too, within the group, and no other group reads this BVH.
    GroupMemoryBarrierWithGroupSync();
  }
}
