// What a frame works out about each world before it casts any ray. View space is the sensor's
// frame.

import scene;
import sensor;

enum ViewStatus : uint {
  Masked,   // The mask leaves the world out.
  Invalid,  // The sensor's pose or lens is not finite, and every ray misses.
  Valid,
}

// A world's sensor, and the light that needs no ray.
struct View {
  Lens lens;
  float4 ambient;  // Colours are padded, to be one load.
  float4 sky;
  // `world_from_view` as rows, and `mount_offset`.
  Transform body_from_view;
  ViewStatus status;
  uint light_count;
  uint sky_texture;
  uint frame_number;
  Quaternion world_from_view;
  // It stands at the sum of these two. Far from the origin, the large one cancels first.
  float3 body_position;
  float3 mount_offset;
  // No ray leaves this cone, in the world. Its cosine and sine are both 0 if there is none.
  float3 cone_axis;
  float2 cone_cos_sin;
  float2 focal_length;
  Sweep sweep;
  // No ray starts further from the sensor's origin.
  float origin_radius;
  // How many of its lights cast shadows.
  uint shadow_light_count;
  // What the sensor sees of the fixed tree nearer than this has a slot too.
  float tree_distance;
  // The world's sparse poses after so many name no instance.
  uint sparse_count;

  // From the sensor to a point on a body, in the world's axes.
  float3 offset_to(Pose body, float3 p) {
    return body.position - body_position + (body.rotation.rotate(p) - mount_offset);
  }

  // Whether a sphere at this offset is sure to be outside the cone.
  bool culls(float3 offset, float radius) {
    return cone_cos_sin.x * length(cross(offset, cone_axis)) -
               cone_cos_sin.y * dot(offset, cone_axis) >
           radius;
  }

  // The same for a box with the world's axes, by the plane that touches the cone nearest to it.
  bool culls(float3 offset, float3 half_extents) {
    float3 outwards = safe_normalize(offset - cone_axis * dot(offset, cone_axis), cone_axis);
    float3 normal = cone_cos_sin.x * outwards - cone_cos_sin.y * cone_axis;
    return culls(offset, dot(abs(normal), half_extents) + length(offset) * kCoincidence);
  }

  // To the column and the row, each times the depth; and the depth.
  float3x3 raster_from_view() {
    float2 f = focal_length, c = lens.principal_point;
    return { f.x, 0, -c.x, 0, -f.y, -c.y, 0, 0, -1 };
  }
}

static const uint kNoMaterial = 0xffffff;

// An instance that some ray may reach, with all that differs between worlds looked up. Each world
// has slots for these. Without a fixed tree, an instance's slot is its index.
struct Primitive {
  Transform object_from_view;
  uint4 geometry;
  float4 appearance;

  // `data` is an exact shape's parameters, or a mesh's first record and index. `reach` is how far
  // from the sensor the instance may go.
  __init(Transform object_from_view, uint instance, Shape shape, uint2 data, uint material,
         float3 color, float reach) {
    this.object_from_view = object_from_view;
    geometry = uint4(data, material | uint(shape) << 24, instance);
    appearance = float4(color, reach / (1 << 20));
  }

  [ForceInline]
  Shape shape() { return Shape(geometry.z >> 24); }
  [ForceInline]
  float2 shape_parameters() { return asfloat(geometry.xy); }
  [ForceInline]
  uint first_record() { return geometry.x; }
  [ForceInline]
  uint mesh() { return geometry.y; }
  [ForceInline]
  uint material() { return geometry.z & kNoMaterial; }
  [ForceInline]
  uint instance() { return geometry.w; }
  float3 color() { return appearance.rgb; }
  // By how much rounding may misplace its surface, in metres.
  float error_bound() { return appearance.w; }

  // `from_origin` says that the ray starts at the sensor's.
  [ForceInline]
  Ray to_object(Ray ray, bool from_origin) {
    return { from_origin ? object_from_view.translation()
                         : object_from_view.apply_point(ray.origin),
             object_from_view.apply_vector(ray.direction), ray.t_min, ray.t_max };
  }
}

// What rasterising needs in its place.
struct RasterMesh {
  Transform raster_from_object;  // See View.raster_from_view.
  float4 eye_and_mesh;

  __init(Transform raster_from_object, float3 eye, uint mesh, bool is_mirrored) {
    this.raster_from_object = raster_from_object;
    eye_and_mesh = float4(eye, asfloat(mesh << 1 | uint(is_mirrored)));
  }

  // In object space.
  float3 eye() { return eye_and_mesh.xyz; }
  uint mesh() { return asuint(eye_and_mesh.w) >> 1; }
  bool is_mirrored() { return (asuint(eye_and_mesh.w) & 1) != 0; }
}

// Surfaces count as coinciding within this fraction of their distance. The lower instance then
// wins, so that rounding and the order of visits do not show.
static const float kCoincidence = 1.0 / (1 << 18);
