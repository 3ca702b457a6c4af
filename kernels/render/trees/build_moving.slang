// Builds each world's BVH over its slots, in view space, for rays that lie in no grid.

import builder;
import footprint;
import scene;
import view;
import wave;

static const uint kThreads = kUseWaves ? 64 : 1;

// A group for each world.
[shader("compute")]
[numthreads(1, kThreads, 1)]
void build_moving(uint3 id: SV_DispatchThreadID, uniform FootprintLists lists,
                  StructuredBuffer<View> views, RWStructuredBuffer<Bounds> moving_boxes,
                  RWStructuredBuffer<TreeItem> moving_items,
                  RWStructuredBuffer<float4> moving_bvh) {
  uint world = id.x;
  if (views[world].status != ViewStatus.Valid) return;
  TreeBuilder<kThreads>(moving_boxes, moving_items, moving_bvh, lists.slots, world, id.y).build();
}
