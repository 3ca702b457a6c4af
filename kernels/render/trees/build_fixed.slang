// After a change of the scene, lists the instances that need a slot in each world, and builds the
// BVH over those that are fixed. In any other frame it does nothing.

import builder;
import instances;
import scene;
import scenery;
import wave;

static const uint kThreads = kUseWaves ? 512 : 1;
typealias Builder = TreeBuilder<kThreads>;

groupshared uint moving_count;

// One group.
[shader("compute")]
[numthreads(1, kThreads, 1)]
void build_fixed(uint3 id: SV_DispatchThreadID, uniform Overrides overrides,
                 StructuredBuffer<Instance> instances, StructuredBuffer<Mesh> meshes,
                 RWStructuredBuffer<FixedTreeState> tree_state,
                 RWStructuredBuffer<uint> moving_instances,
                 RWStructuredBuffer<FixedPrimitive> fixed_primitives,
                 RWStructuredBuffer<Bounds> fixed_boxes, RWStructuredBuffer<TreeItem> fixed_items,
                 RWStructuredBuffer<float4> fixed_bvh) {
  FixedTreeState state = tree_state[0];
  if (state.has_moving_list != 0) return;
  if (id.y == 0) moving_count = 0;
  Builder.sync();
  for (uint index = id.y; index < instances.getCount(); index += kThreads) {
    Instance instance = instances[index];
    if (instance.shape != Shape.None && (instance.is_fixed == 0 || index < overrides.covered)) {
      uint place;
      InterlockedAdd(moving_count, 1, place);
      moving_instances[place] = index;
    }
    if (state.has_tree != 0) continue;
    fixed_boxes[index] = {};
    if (instance.is_fixed == 0) continue;
    let form = Form.of(instance.shape, instance.size, instance.scale, instance.mesh, meshes, 0);
    Quaternion rotation = instance.on_body.rotation.normalized();
    if (!form.hasValue || !isfinite(rotation.w)) continue;
    OrientedBox box = form.value.box(instance.on_body.position, rotation);
    fixed_primitives[index] = FixedPrimitive(form.value, box, instance.on_body.position);
    fixed_boxes[index] = Form.bounds_of(box);
  }
  Builder.sync();
  if (state.has_tree == 0)
    Builder(fixed_boxes, fixed_items, fixed_bvh, instances.getCount(), 0, id.y).build();
  if (id.y == 0) tree_state[0] = { 1, 1, moving_count };
}
