// What a classic frame works out about each world before it casts any ray, all in view space.

__exported import footprint;
__exported import kiln.classic;
__exported import scene;

// After the sensor's list of footprints come that of its mirror image, and then the lights'.
static const uint kMirrorList = 1, kFirstShadowList = 2;

// The exponent of a `shininess` of 1.
static const float kMaxShininess = 128;

// A geom or an instance. Its slot is its place in the order of drawing.
struct Item {
  Transform object_from_view;
  Transform view_from_object;
  StructuredBuffer<float4> bvh;  // Only of a mesh.
  ClassicSurface surface;
  ClassicShape shape;
  uint mesh;
  uint first_record;
  int label;
  uint instance;  // Or kNoIndex.
  // In object space: an exact shape's parameters, its box, and the size of a plane's cells.
  float2 parameters;
  float3 centre;
  float3 half_extents;
  float2 cell_size;
  // Its texture's row, or kNoIndex. The coordinates there are its UVs or else its points, times the
  // scale, plus the offset.
  uint texture;
  float3 texture_scale;
  float texture_offset;
  // What blends is drawn in the order of this.
  float distance;
  bool has_cube_map;
  bool has_map_alpha;
  bool uses_uvs;
  bool is_seen;
  bool is_lit;
  bool is_two_sided;
  bool blends;
  bool casts_shadow;

  OrientedBox box() {
    return { view_from_object.apply_point(centre), transpose(view_from_object.linear()),
             half_extents };
  }
  // In its object space, with the same t.
  [ForceInline]
  Ray local(Ray ray) {
    return { object_from_view.apply_point(ray.origin), object_from_view.apply_vector(ray.direction),
             ray.t_min, ray.t_max };
  }
  // The points p of its plane at this height in object space have plane_distance(plane, p) = 0.
  float4 plane_at(float z) {
    float4 plane = object_from_view.z - float4(0, 0, 0, z);
    return plane / length(plane.xyz);
  }
  // A plane itself, or a box's top.
  float4 mirror_plane() { return plane_at(shape == ClassicShape.Box ? 1 : 0); }
}

// Reflects in a plane whose normal has length 1.
Transform reflection_in(float4 plane) {
  float3 n = plane.xyz;
  return { float4(1, 0, 0, 0) - 2 * n.x * plane, float4(0, 1, 0, 0) - 2 * n.y * plane,
           float4(0, 0, 1, 0) - 2 * n.z * plane };
}

struct EyeLight {
  float3 position;
  float3 direction;
  float3 ambient;
  float3 diffuse;
  float3 specular;
  float3 attenuation;
  float cos_cutoff;
  float exponent;
  bool is_local;
  // Or kNoIndex. Its shadow map is a picture, taken along -Z of these axes, that reaches this far
  // to each side; for a local light, at a depth of 1.
  uint shadow_list;
  float3x3 map_axes;
  float map_half_width;
}

struct WorldState {
  ClassicSettings settings;
  uint light_count;
  // The lowest slots of what reflects, and of an endless plane; or kNoIndex.
  uint mirror;
  uint horizon;

  // MuJoCo leaves the texels at a shadow map's edge empty, and draws into the rest.
  [ForceInline]
  uint drawn_texels() { return settings.shadow_size - 2; }
}

extension FootprintLists {
  uint item_index(uint world, uint slot) { return world * capacity + slot; }
  // The sensor's list is read where `sort` has put it, and the others where they were written.
  uint read_start(uint world, uint list) {
    return list == kSensorList ? world * capacity : start(world, list);
  }
}

// Of a world, among the `lights` of all `worlds`.
uint first_light(uint world, uint worlds, uint lights) { return world * (lights / worlds); }

// A list's ray grid is cut into strips of columns, and strips of rows. Each has a bit for each of
// the list's footprints that overlaps it, so a cell's footprints are among those that two have.
static const uint kStrips = 32;
// A strip is no narrower than this, which is a power of two.
static const uint kLeastStripCells = 4;

struct StripLayout {
  FootprintLists lists;

  // `size` is the grid's, in cells. A strip has 2 to this power of them.
  static uint2 shift_for(uint2 size) {
    uint2 cells = max((size - 1) / kStrips, kLeastStripCells - 1);
    return { firstbithigh(cells.x << 1 | 1), firstbithigh(cells.y << 1 | 1) };
  }
  // The strips of rows follow those of columns.
  uint64_t first_word(uint world, uint list, uint strip) {
    return ((uint64_t(world) * lists.per_world + list) * (2 * kStrips) + strip) *
           (lists.capacity / 32);
  }
}

// A client's buffer of [worlds or 1, columns].
struct Rows<T> {
  StructuredBuffer<T> values;
  uint columns;

  T get(uint world, uint column) {
    return values[values.getCount() == columns ? column : uint64_t(world) * columns + column];
  }
}
