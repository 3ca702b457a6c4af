// What differs between worlds about an instance, and the box around it.

import bvh_node;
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
  // How many instances, from the first on, have a column that can move them or change their form.
  uint covered;

  SparsePose sparse_pose(uint world, uint column) {
    return sparse_poses.values[uint64_t(world) * sparse_poses.columns + column];
  }
  // See View.sparse_count.
  uint sparse_count(uint world) {
    uint count = sparse_poses.columns;
    while (count != 0 && sparse_pose(world, count - 1).instance < 0) --count;
    return count;
  }
  // The first of `count` columns that names the instance, or else `count`.
  uint find_sparse(uint world, uint instance, uint count) {
    uint column = 0;
    while (column < count && sparse_pose(world, column).instance != int(instance)) ++column;
    return column;
  }

  Pose local_pose(uint world, uint instance, Pose added, uint sparse_count) {
    uint column = find_sparse(world, instance, sparse_count);
    return column < sparse_count ? sparse_pose(world, column).pose
                                 : local_poses.get(world, instance, added);
  }

  // Whether the instance has another place or form in this world than it was added with.
  [ForceInline]
  bool displaces(uint world, uint index, StructuredBuffer<Instance> instances, uint sparse_count) {
    if (find_sparse(world, index, sparse_count) < sparse_count) return true;
    if (index >= covered) return false;
    Instance added = instances[index];
    Pose pose = local_poses.get(world, index, added.on_body);
    return any(pose.position != added.on_body.position) ||
           any(pose.quat_wxyz != added.on_body.quat_wxyz) ||
           any(scales.get(world, index, added.scale) != added.scale) ||
           any(sizes.get(world, index, added.size) != added.size) ||
           meshes.get(world, index, added.mesh) != added.mesh;
  }
}

// A shape's or a mesh's.
struct ObjectBounds {
  float3 centre;
  float3 half_extents;
  float3 scale;  // From object space to the instance's.
  uint2 data;    // See Primitive.

  static ObjectBounds of_shape(Shape shape, float3 size) {
    ObjectSpace space = shape_object_space(shape, abs(size));
    return { float3(0), space.half_extents, space.scale, asuint(space.parameters) };
  }

  static ObjectBounds of_mesh(Mesh mesh, uint index, uint world) {
    uint first_record = world * mesh.records_per_world;
    Bounds bounds = bvh_bounds(mesh.bvh, first_record);
    return { bounds.centre(), bounds.half_extents(), float3(1), uint2(first_record, index) };
  }
}

// An instance's shape or mesh, scaled.
struct Form {
  // Of a bounding sphere, so that a ray's test stays finite.
  static const float kMaxRadius = 1e15;

  Shape shape;
  uint2 data;    // See Primitive.
  float3 scale;  // From object space.
  float3 centre;
  float3 half_extents;
  // Of a sphere about its origin.
  float radius;

  // There is none if it has no size, or names no mesh.
  [ForceInline]
  static Optional<Form> of(Shape shape, float3 size, float3 scale, uint mesh,
                           StructuredBuffer<Mesh> meshes, uint world) {
    ObjectBounds bounds;
    if (shape != Shape.Mesh) {
      bounds = ObjectBounds.of_shape(shape, size);
    } else if (mesh < meshes.getCount() && meshes[mesh].indices.getCount() != 0) {
      bounds = ObjectBounds.of_mesh(meshes[mesh], mesh, world);
    } else {
      return none;
    }
    scale *= bounds.scale;
    float3 centre = bounds.centre * scale, half_extents = bounds.half_extents * abs(scale);
    float radius = length(abs(centre) + half_extents);
    if (!all(abs(scale) >= kMinScale) || !all(abs(scale) <= kMaxScale) || !all(half_extents >= 0) ||
        !(radius < kMaxRadius || shape == Shape.Plane)) {
      return none;
    }
    return Form(shape, bounds.data, scale, centre, half_extents, radius);
  }

  // What it adds to its origin's distance, for Primitive.error_bound.
  float reach() { return shape == Shape.Plane ? 0 : radius; }
  OrientedBox box(float3 origin, Quaternion rotation) {
    return { origin + rotation.rotate(centre), rotation.axes(), half_extents };
  }
  // From the frame that its `box` is in, but for the translation.
  float3x3 object_from(OrientedBox box) {
    return { box.axes[0] / scale.x, box.axes[1] / scale.y, box.axes[2] / scale.z };
  }
  // For a BVH, in which an endless plane must end.
  static Bounds bounds_of(OrientedBox box) {
    float3 half_extents = mul(min(box.half_extents, kMaxRadius), abs(box.axes));
    return padded(Bounds(box.centre - half_extents, box.centre + half_extents));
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
