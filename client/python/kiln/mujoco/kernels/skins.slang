// Bends a skin to a simulator's bodies.
import batch;

struct Vertex {
  // In `weights`, its bones.
  uint first_weight;
  uint end_weight;
  // In `edges`, the far side of each face around it.
  uint first_edge;
  uint end_edge;
}

struct Weight {
  uint body;
  float share;
  // Where the vertex is in that body's frame.
  float3 position;
}

[shader("compute")] [numthreads(128, 1, 1)]
void bend(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint bodies,
          StructuredBuffer<Vertex> vertices, StructuredBuffer<Weight> weights,
          StructuredBuffer<float3> xpos, StructuredBuffer<float4> xquat,
          RWStructuredBuffer<float3> bent) {
  let item = ItemOfThread(id.x, Length(vertices));
  if (!worlds.Has(item.world)) return;
  let vertex = item.In(vertices);
  var position = float3(0);
  for (uint i = vertex.first_weight; i < vertex.end_weight; ++i) {
    let weight = weights[i];
    let body = Item(item.world, weight.body, bodies);
    position += weight.share * (body.In(xpos) + RotationOf(body.In(xquat)).Turn(weight.position));
  }
  let last_body = Item(item.world, bodies - 1, bodies);
  bent[IfWorkedOut(IsPlaced(last_body.In(xpos), any(last_body.In(xquat) != 0)), id.x)] = position;
}

// Moves each vertex along its normal. The model has `skins`, of which this is `skin`.
[shader("compute")] [numthreads(128, 1, 1)]
void inflate(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint skin,
             uniform uint skins, StructuredBuffer<float> skin_inflate,
             StructuredBuffer<Vertex> vertices, StructuredBuffer<uint2> edges,
             StructuredBuffer<float3> bent, RWStructuredBuffer<float3> positions) {
  let item = ItemOfThread(id.x, Length(vertices));
  if (!worlds.Has(item.world)) return;
  let vertex = item.In(vertices);
  let position = bent[id.x];
  let first = id.x - item.index;
  var normal = float3(0);
  for (uint i = vertex.first_edge; i < vertex.end_edge; ++i)
    normal += cross(bent[first + edges[i].x] - position, bent[first + edges[i].y] - position);
  positions[id.x] = position + Item(item.world, skin, skins).In(skin_inflate) * UnitOrZero(normal);
}
