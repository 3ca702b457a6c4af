// Gives the triangles of deformable surfaces their corners and their colours.
import arrays;
import kiln.pose;

// A visual mesh's vertex: an offset on a body, plus a weighted sum of particles.
struct Binding {
  int particles[4];
  float weights[4];
  int body;
  float3 offset;

  float3 Position(StructuredBuffer<float3> particle_q, StructuredBuffer<Transform> body_q) {
    var position = offset;
    if (body != kNone) position = body_q[body].ToPose().transform(offset);
    for (int i = 0; i < 4 && particles[i] != kNone; ++i)
      position += weights[i] * particle_q[particles[i]];
    return position;
  }
}

// `corners` number the particles, and then the `bindings`.
[shader("compute")] [numthreads(128, 1, 1)]
void place_triangles(uint3 id : SV_DispatchThreadID, StructuredBuffer<int> triangles,
                     StructuredBuffer<uint3> corners, StructuredBuffer<Binding> bindings,
                     StructuredBuffer<float3> particle_q, StructuredBuffer<Transform> body_q,
                     RWStructuredBuffer<float3> vertices) {
  if (id.x >= triangles.getCount()) return;
  let face = triangles[id.x];
  let particles = particle_q.getCount();
  for (uint corner = 0; corner < 3; ++corner) {
    var position = Nowhere();
    if (face != kNone) {
      let index = corners[face][corner];
      if (index < particles) position = particle_q[index];
      else position = bindings[index - particles].Position(particle_q, body_q);
    }
    vertices[3 * id.x + corner] = position;
  }
}

// Each world has a square of `side` texels for its `count` triangles, and `across` squares make a
// row. Triangles beyond the simulation's are a visual mesh's, and white.
[shader("compute")] [numthreads(128, 1, 1)]
void paint_triangles(uint3 id : SV_DispatchThreadID, uniform uint count, uniform uint side,
                     uniform uint across, StructuredBuffer<int> triangles,
                     StructuredBuffer<float3> tri_color, RWStructuredBuffer<uint> texels) {
  if (id.x >= triangles.getCount()) return;
  let cell = CellOfThread(id.x, triangles.getCount(), count);
  let face = uint(triangles[id.x]);
  var color = float3(1);
  if (face < tri_color.getCount()) color = saturate(tri_color[face]);
  let levels = uint3(round(255 * color));
  let x = cell.world % across * side + cell.column % side;
  let y = cell.world / across * side + cell.column / side;
  texels[y * across * side + x] = levels.r | levels.g << 8 | levels.b << 16 | 255u << 24;
}
