// Turns a batched model's geoms and materials into a scene's per-world buffers.
import batch;

// MuJoCo's mjtGeom.
enum Shape { Plane, HeightField, Sphere, Capsule, Ellipsoid, Cylinder, Box, Mesh, Sdf }

struct Drawn {
  uint geom;
  Shape shape;
  uint has_uvs;
  uint instance;
  uint material;
}

// By MuJoCo's mjtTextureRole.
struct TextureIds {
  int user;
  int rgb;
  int others[8];
}

// A row of `material_parameters`.
struct Material {
  float4 base_color;
  float2 uv_scale;
  float2 uv_offset;
  float specular;
  float shininess;
  float glow;
  float maps;
  float others[8];
}

static const float4 kUnsetRgba = float4(0.5, 0.5, 0.5, 1);
static const float kUnsetSpecular = 0.5;
static const float kUnsetShininess = 0.5;
static const float kExponentOfFullShininess = 128;
static const float kInfinity = asfloat(0x7f800000);

// As `sizes` has it.
float3 SizeOf(Shape shape, float3 size) {
  if (shape == Shape.Plane) return float3(select(size.xy > 0, size.xy, kInfinity), 0);
  if (shape == Shape.Sphere) return size.xxx;
  return shape == Shape.Capsule || shape == Shape.Cylinder ? size.xxy : size;
}

// The scale and offset that one repeat of a texture needs.
float3 UvTransform(Drawn drawn, float2 size, bool is_uniform) {
  if (drawn.has_uvs != 0) return float3(1, 1, 0);
  let known = select(size > 0, size, 1);
  let scale = is_uniform ? known : float2(1);
  if (drawn.shape >= Shape.Mesh) return float3(scale / known / 2, -0.5);
  if (any(isinf(size))) return float3(select(isinf(size), 0.5, scale), -0.5);
  return float3(scale, 0);
}

// `maps` has a material's index for no texture, and then for each.
[shader("compute")] [numthreads(128, 1, 1)]
void vary_geoms(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint geoms,
                uniform uint materials, uniform uint instance_room, uniform uint material_room,
                StructuredBuffer<Drawn> all_drawn, StructuredBuffer<float> maps,
                StructuredBuffer<float3> geom_size, StructuredBuffer<float4> geom_rgba,
                StructuredBuffer<int> geom_matid, StructuredBuffer<float4> mat_rgba,
                StructuredBuffer<TextureIds> mat_texid, StructuredBuffer<float2> mat_texrepeat,
                StructuredBuffer<uint8_t> mat_texuniform, StructuredBuffer<float> mat_emission,
                StructuredBuffer<float> mat_specular, StructuredBuffer<float> mat_shininess,
                RWStructuredBuffer<float3> sizes, RWStructuredBuffer<uint8_t> visible,
                RWStructuredBuffer<Material> parameters) {
  let item = ItemOfThread(id.x, Length(all_drawn));
  if (!worlds.Has(item.world)) return;
  let drawn = item.In(all_drawn);
  let geom = Item(item.world, drawn.geom, geoms);
  let size = SizeOf(drawn.shape, geom.In(geom_size));
  let row = item.world * material_room + drawn.material;

  var rgba = geom.In(geom_rgba);
  var made = parameters[row];
  made.specular = kUnsetSpecular;
  made.shininess = kUnsetShininess * kExponentOfFullShininess;
  made.glow = 0;
  made.maps = maps[0];
  // An id of -1 names nothing, and here nor does one that is out of range.
  let material = Item(item.world, geom.In(geom_matid), materials);
  if (material.index < materials) {
    if (all(rgba == kUnsetRgba)) rgba = material.In(mat_rgba);
    made.shininess = material.In(mat_shininess) * kExponentOfFullShininess;
    made.specular = made.shininess > 0 ? material.In(mat_specular) : 0;
    made.glow = material.In(mat_emission);
    let map = uint(material.In(mat_texid).rgb) + 1;
    if (map < Length(maps)) made.maps = maps[map];
    let transform = UvTransform(drawn, size.xy, material.In(mat_texuniform) != 0);
    made.uv_scale = material.In(mat_texrepeat) * transform.xy;
    made.uv_offset = transform.zz;
  }
  made.base_color = float4(rgba.rgb, 1);
  parameters[row] = made;

  let instance = item.world * instance_room + drawn.instance;
  visible[instance] = uint8_t(rgba.a != 0);
  if (drawn.shape != Shape.HeightField && drawn.shape < Shape.Mesh) sizes[instance] = size;
}
