// Turns a simulator's flex points into a mesh's vertices or a cable's capsules, and colours them.
import batch;
import kiln.material;
import kiln.pose;
import materials;
import visibility;

// One of the model's `flexes`, which have `points` between them.
struct Flex {
  uint index;
  uint flexes;
  uint points;
  StructuredBuffer<float> flex_radius;
  StructuredBuffer<float3> flexvert_xpos;

  float Radius(uint world) { return Item(world, index, flexes).In(flex_radius); }
  float3 Point(uint world, uint point) { return Item(world, point, points).In(flexvert_xpos); }
  // New data has all of its points at the origin.
  bool IsWorkedOut(uint world) {
    return any(Point(world, points - 1) != 0) || any(Point(world, points - 2) != 0);
  }
}

struct Vertex {
  uint point;
  // How many radii it lies from its point, along the normal there.
  float side;
  // In `edges`, the far side of each face around its point.
  uint first_edge;
  uint end_edge;
}

[shader("compute")] [numthreads(128, 1, 1)]
void deform(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform Flex flex,
            StructuredBuffer<Vertex> vertices, StructuredBuffer<uint2> edges,
            RWStructuredBuffer<float3> positions) {
  let item = ItemOfThread(id.x, Length(vertices));
  if (!worlds.Has(item.world)) return;
  let vertex = item.In(vertices);
  let position = flex.Point(item.world, vertex.point);
  var normal = float3(0);
  for (uint edge = vertex.first_edge; edge < vertex.end_edge; ++edge) {
    let a = flex.Point(item.world, edges[edge].x);
    let b = flex.Point(item.world, edges[edge].y);
    normal += UnitOrZero(cross(a - position, b - position));
  }
  positions[IfWorkedOut(flex.IsWorkedOut(item.world), id.x)] =
      position + vertex.side * flex.Radius(item.world) * UnitOrZero(normal);
}

// The capsule between two of a cable's points.
struct Link {
  uint from;
  uint to;
  uint instance;
}

[shader("compute")] [numthreads(128, 1, 1)]
void stretch(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform Flex flex,
             StructuredBuffer<Link> links, RWStructuredBuffer<Pose> local_poses,
             RWStructuredBuffer<float3> sizes) {
  let item = ItemOfThread(id.x, Length(links));
  if (!worlds.Has(item.world)) return;
  let link = item.In(links);
  let from = flex.Point(item.world, link.from);
  let along = flex.Point(item.world, link.to) - from;
  let quat = any(along != 0) ? QuatAlong(along) : float4(1, 0, 0, 0);
  let place = worlds.Place(local_poses, item.world, link.instance);
  local_poses[IfWorkedOut(flex.IsWorkedOut(item.world), place)] =
      Pose(from + along / 2, quat);
  sizes[worlds.Place(sizes, item.world, link.instance)] =
      float3(float2(flex.Radius(item.world)), length(along) / 2);
}

// One of a flex's instances.
struct Instance {
  uint flex;
  uint index;
  uint material;
}

[shader("compute")] [numthreads(128, 1, 1)]
void apply_flexes(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint geoms,
                  uniform uint flexes, StructuredBuffer<Instance> instances,
                  StructuredBuffer<uint8_t> are_shown, StructuredBuffer<float4> flex_rgba,
                  uniform Visibility visibility,
                  RWStructuredBuffer<MaterialParameters> parameters) {
  let item = ItemOfThread(id.x, Length(instances));
  if (!worlds.Has(item.world)) return;
  let instance = item.In(instances);
  let flex = Item(item.world, instance.flex, flexes);
  let rgba = flex.In(flex_rgba);
  // A cable's capsules all write the same to their one material.
  SetSurface(parameters[worlds.Place(parameters, item.world, instance.material)], rgba);
  let alpha = flex.In(are_shown) != 0 ? rgba.a : 0;
  visibility.Set(worlds, item.world, instance.index, geoms + flex.index, alpha);
}
