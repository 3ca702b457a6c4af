// What differs between worlds about an instance, and the box around it.

import mesh;
import scene;
import shapes;

struct Overrides {
  PerWorld<Pose> local_poses;
  PerWorld<float3> scales;
  PerWorld<float3> sizes;
  PerWorld<float3> colors;
  PerWorld<uint8_t> visible;
  PerWorld<uint> meshes;
  PerWorld<uint> materials;
  PerWorld<SparsePose> sparse_poses;

  Pose local_pose(uint world, uint instance, Pose added) {
    for (uint i = 0; i < sparse_poses.columns; ++i) {
      SparsePose entry = sparse_poses.values[uint64_t(world) * sparse_poses.columns + i];
      if (entry.instance == int(instance)) return entry.pose;
    }
    return local_poses.get(world, instance, added);
  }
}

// A shape's or a mesh's.
struct ObjectBounds {
  float3 centre;
  float3 half_extents;
  float3 scale;  // From object space to the instance's.
  uint2 data;    // See Primitive.set.

  static ObjectBounds of_shape(Shape shape, float3 size) {
    ObjectSpace space = shape_object_space(shape, abs(size));
    return { float3(0), space.half_extents, space.scale, asuint(space.parameters) };
  }

  static ObjectBounds of_mesh(Mesh mesh, uint index, uint world) {
    uint root = world * mesh.words_per_world;
    if (mesh.words_per_world == 0)
      return { mesh.centre, mesh.half_extents, float3(1), uint2(root, index) };
    BvhChild left = BvhChild.load(mesh.bvh, root),
             right = BvhChild.load(mesh.bvh, root + kChildWords);
    float3 lower = min(left.lower(), right.lower()), upper = max(left.upper(), right.upper());
    return { (lower + upper) / 2, (upper - lower) / 2, float3(1), uint2(root, index) };
  }
}

// Those past the bit set's end are not.
bool is_set(StructuredBuffer<uint> bits, int index) {
  return uint(index) / 32 < bits.getCount() && (bits[index / 32] >> index % 32 & 1) != 0;
}

// What a sensor does not see, although it casts shadows: a bit for each body, and for each label.
struct Ignored {
  StructuredBuffer<uint> ignored_bodies;
  StructuredBuffer<uint> ignored_labels;

  bool contains(Instance instance) {
    return is_set(ignored_bodies, instance.body) || is_set(ignored_labels, instance.label);
  }
}
