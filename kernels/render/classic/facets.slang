// The triangle that OpenGL would have drawn at a hit. Light is found at its corners, so the picture
// shows how a shape is divided even where that is flat.

import mesh;
import polytopes;
import shapes;
import state;

// In object space.
struct Corner {
  float3 p;
  float3 normal;  // Of any length.
  // Its UV, or the point that its texture is projected from.
  float3 st;
  float3 color = float3(1);
}

struct Facet {
  Corner a;
  Corner b;
  Corner c;
  // Rises with the order in which an item's triangles are drawn.
  uint order;
  // Whether the edge from `a` to `c` is the diagonal of a quad.
  bool has_diagonal = false;
}

// A cell of a grid over a part of a shape.
interface ICell {
  // `at` is 0 or 1 along each of the grid's axes. Only where y is 1 may two corners coincide.
  Corner corner(float2 at);
  // Whether its quad starts at (0, 1), and not at (0, 0).
  bool is_flipped();
  // As in Facet.
  uint order();
}

// A driver cuts a quad from its second corner to its fourth.
Facet half_of<Cell : ICell>(Cell cell, float3 p) {
  float x = cell.is_flipped() ? 0 : 1;
  Facet facet = { cell.corner(float2(x, 0)), cell.corner(float2(1 - x, 0)),
                  cell.corner(float2(1 - x, 1)), cell.order(), true };
  Corner other = cell.corner(float2(x, 1));
  float3 diagonal = facet.c.p - facet.a.p;
  if (any(other.p != facet.c.p) &&
      dot(cross(diagonal, p - facet.a.p), cross(diagonal, other.p - facet.a.p)) > 0) {
    facet.b = other;
  }
  facet.has_diagonal = any(other.p != facet.c.p);
  return facet;
}

// Of a plane, or of a box's face.
struct FlatCell : ICell {
  float2 lower;
  float2 upper;
  uint axis;
  float sign;
  float height;
  // The UV at the face's centre.
  float2 uv_centre;
  bool uses_uvs;

  Corner corner(float2 at) {
    float2 q = lerp(lower, upper, at);
    float3 normal = float3(uint3(0, 1, 2) == axis) * sign;
    float3 p = (axis == 0   ? float3(0, q)
                : axis == 1 ? float3(q.x, 0, q.y)
                            : float3(q, 0)) +
               height * normal;
    return { p, normal, uses_uvs ? float3(uv_centre + q * float2(0.5, -0.5), 0) : p };
  }
  bool is_flipped() { return (sign < 0) != (axis == 1); }
  // A box has the same cell of each face in turn.
  uint order() {
    uint2 cell = uint2((lower + 1) * 1024 + 0.5);
    return cell.x << 16 | cell.y << 3 | (axis + 1) % 3 * 2 + uint(is_flipped());
  }
}

FlatCell flat_cell(Item item, uint face, float3 p, ClassicSettings settings) {
  bool is_box = item.shape == ClassicShape.Box;
  uint axis = is_box ? face & ~kNegativeFace : kFaceZ;
  float2 q = axis == 0 ? p.yz : axis == 1 ? p.xz : p.xy;
  float2 extent = is_box ? float2(1) : item.parameters;
  float2 size = is_box ? float2(2.0 / settings.quads) : item.cell_size;
  // A plane's own cells start at its centre, and are cut short at its edges.
  float2 origin = is_box || !(item.surface.size.z > 0) ? -extent : float2(0);
  float2 inside = clamp(q, -0.99999 * extent, 0.99999 * extent);
  float2 lower = origin + floor((inside - origin) / size) * size;
  return { max(lower, -extent),
           min(lower + size, extent),
           axis,
           is_box && (face & kNegativeFace) != 0 ? -1 : 1,
           is_box ? 1 : 0,
           select(is_box | item.surface.size.xy > 0, float2(0.5), float2(0)),
           item.uses_uvs };
}

// Of a part of a polytope. Its rows go from 0 to 1, where all but a tube close.
struct RoundCell : ICell {
  Polytope polytope;
  PolytopeFace face;
  float row;
  float rows;
  bool uses_uvs;

  Corner corner(float2 at) {
    Part part = face.part();
    float w = (row + at.y) / rows, sign = face.sign();
    bool is_pole = row + at.y == rows && part != Part.Tube;
    float u = (face.slice() + (is_pole ? 0.5 : at.x)) / polytope.slices;
    float2 around = float2(cos(2 * kPi * u), sin(2 * kPi * u));
    bool is_capsule = polytope.shape == ClassicShape.Capsule;
    float radius = is_pole ? 0 : 1 - w;
    float3 p, normal, projected;
    float2 uv;
    if (part == Part.Hemisphere) {
      normal =
          is_pole ? float3(0, 0, sign) : float3(around * cos(kPi / 2 * w), sign * sin(kPi / 2 * w));
      p = normal + float3(0, 0, sign * polytope.half_length);
      projected = normal + float3(0, 0, is_capsule ? sign : 0);
      uv = float2(u, !is_capsule ? 0.5 - sign * w / 2 : sign > 0 ? 1 - w : w);
    } else if (part == Part.Tube) {
      normal = float3(around, 0);
      projected = float3(around, 2 * w - 1);
      p = float3(around, projected.z * (is_capsule ? polytope.half_length : 1));
      uv = float2(u, 1 - w);
    } else if (part == Part.Disc) {
      normal = float3(0, 0, sign);
      projected = p = float3(around * radius, sign);
      uv = 0.5 + 0.5 * p.xy;
    } else {
      normal = float3(around, 0.5);
      projected = p = float3(around * radius, 2 * w - 1);
      uv = float2(u, radius);
    }
    return { p, normal, uses_uvs ? float3(uv, 0) : projected };
  }
  bool is_flipped() { return face.sign() < 0; }
  // A capsule has its tube, its top and its bottom in turn. All else goes from the bottom up.
  uint order() {
    bool is_end = face.part() == Part.Hemisphere || face.part() == Part.Disc;
    uint turn = !is_end ? 1 : face.sign() > 0 ? 2 : polytope.shape == ClassicShape.Capsule ? 3 : 0;
    return turn << 24 | uint(row) << 12 | face.slice();
  }
}

RoundCell round_cell(Item item, uint hit_face, float3 p, ClassicSettings settings) {
  Polytope polytope = item.polytope(settings);
  PolytopeFace face = { hit_face };
  Part part = face.part();
  bool is_halved =
      part == Part.Hemisphere || (part == Part.Disc && item.shape != ClassicShape.Cone);
  float rows = is_halved ? polytope.rings : settings.stacks, row = face.ring();
  if (part == Part.Disc) {
    row = rows * (1 - dot(Sector.at(face.slice(), polytope.slices, 2 * kPi).normal, p.xy));
  } else if (part != Part.Hemisphere) {
    row = rows * (p.z / (item.shape == ClassicShape.Capsule ? polytope.half_length : 1) + 1) / 2;
  }
  return { polytope, face, clamp(floor(row), 0, rows - 1), rows, item.uses_uvs };
}

Corner mesh_corner(Vertex vertex, bool uses_uvs) {
  return { vertex.position.xyz, vertex.normal(),
           uses_uvs ? float3(vertex.uv, 0) : vertex.position.xyz, vertex.rgb() };
}

// `p` is the hit, in object space.
[ForceInline]
Facet facet_at(Item item, StructuredBuffer<Mesh> meshes, uint world, uint face, float3 p,
               ClassicSettings settings) {
  if (item.shape == ClassicShape.Line) {
    Corner point = { p, float3(0, 0, 1), p };
    return { point, point, point, 0 };
  }
  if (item.shape == ClassicShape.Plane || item.shape == ClassicShape.Box)
    return half_of(flat_cell(item, face, p, settings), p);
  if (item.shape != ClassicShape.Mesh) return half_of(round_cell(item, face, p, settings), p);
  let vertices = meshes[item.mesh].vertices;
  uint3 indices =
      meshes[item.mesh].indices[face].xyz + world * meshes[item.mesh].vertices_per_world;
  Facet facet = { mesh_corner(vertices[indices.x], item.uses_uvs),
                  mesh_corner(vertices[indices.y], item.uses_uvs),
                  mesh_corner(vertices[indices.z], item.uses_uvs), face };
  if (meshes[item.mesh].has_normals == 0) {
    facet.a.normal = facet.b.normal = facet.c.normal =
        cross(normalize(facet.b.p - facet.a.p), normalize(facet.c.p - facet.a.p));
  }
  return facet;
}
