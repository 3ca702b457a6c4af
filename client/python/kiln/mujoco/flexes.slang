// Turns a simulator's flex points into a mesh's vertices.
import batch;

struct Vertex {
  uint point;
  // How far it lies from its point, along the normal there.
  float lift;
  // In `edges`, the far side of each face around its point.
  uint first_edge;
  uint end_edge;
}

float3 UnitOrZero(float3 v) { return any(v != 0) ? normalize(v) : v; }

[shader("compute")] [numthreads(128, 1, 1)]
void deform(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint points,
            StructuredBuffer<Vertex> vertices, StructuredBuffer<uint2> edges,
            StructuredBuffer<float3> flexvert_xpos, RWStructuredBuffer<float3> positions) {
  let item = ItemOfThread(id.x, Length(vertices));
  if (!worlds.Has(item.world)) return;
  let vertex = item.In(vertices);
  let position = Item(item.world, vertex.point, points).In(flexvert_xpos);
  var normal = float3(0);
  for (uint edge = vertex.first_edge; edge < vertex.end_edge; ++edge) {
    let a = Item(item.world, edges[edge].x, points).In(flexvert_xpos);
    let b = Item(item.world, edges[edge].y, points).In(flexvert_xpos);
    normal += UnitOrZero(cross(a - position, b - position));
  }
  positions[id.x] = position + vertex.lift * UnitOrZero(normal);
}
