// A camera or a lidar, and the rays that it casts. A camera looks along its -Z with +Y up.

import features;
import geometry;
import layout;

// The rays of ray queries, [worlds, rays]. The client writes them, so they may hold anything.
struct QueriedRays {
  StructuredBuffer<float3> origins;
  StructuredBuffer<float3> directions;
}

struct Sensor {
  Features features;
  uint2 size;
  float near;
  float far;
  int body;
  uint supersampling;
  float3 noise_stddev;
  float dropout;
  uint2 seed;
  uint first_world;
  float sweep_seconds;
  float longest_origin;
  // A lidar's rays: each direction with its time; and each origin, unless all are 0.
  StructuredBuffer<float4> directions;
  StructuredBuffer<float4> origins;
  QueriedRays settings;

  [ForceInline]
  float3 ray_direction(uint index) { return directions[index].xyz; }
  [ForceInline]
  float ray_time(uint index) { return directions[index].w; }

  [ForceInline]
  bool has(Feature feature) { return features.has(feature); }

  // Whether it has no distortion, so that a box's corners give the pixels that it covers.
  [ForceInline]
  bool is_linear() {
    return !has(Feature.Lidar) && !has(Feature.RadialTangential) && !has(Feature.Fisheye);
  }
  [ForceInline]
  bool has_one_origin() {
    return !has(Feature.Orthographic) && !has(Feature.Sweep) && !has(Feature.RayOrigins);
  }

  // A tile has a ray for each lane of a wave.
  [ForceInline]
  uint2 tile_size() { return has(Feature.FlatTiles) ? uint2(32, 1) : uint2(8, 4); }
  [ForceInline]
  uint2 tile_count() { return (size + tile_size() - 1) / tile_size(); }
  [ForceInline]
  uint2 place_in_tile(uint lane) {
    return has(Feature.FlatTiles) ? uint2(lane, 0) : uint2(lane % 8, lane / 8);
  }
  // In an array of pictures.
  [ForceInline]
  uint64_t index_of(uint picture, uint2 pixel) {
    return uint64_t(picture) * (size.x * size.y) + (pixel.y * size.x + pixel.x);
  }

  // The first sample is the pixel's centre, which an even grid does not hold.
  [ForceInline]
  uint samples() { return has(Feature.Supersampling) ? supersampling * supersampling | 1 : 1; }
  [ForceInline]
  float2 sample_offset(uint sample) {
    if (!has(Feature.Supersampling) || sample == 0) return float2(0);
    uint cells = supersampling * supersampling;
    uint cell = (sample + cells / 2) % cells;
    return (float2(cell % supersampling, cell / supersampling) + 0.5) / supersampling - 0.5;
  }
  // The sample's share of the pixel's colour.
  [ForceInline]
  float sample_weight(uint sample) {
    if (!has(Feature.Supersampling)) return 1;
    return sample == 0 && supersampling % 2 == 0 ? 0 : 1.0 / (supersampling * supersampling);
  }
}

static const int kMaxNewtonSteps = 20;
// In units of the focal length.
static const float kLensTolerance = 2e-6;

// These undo OpenCV's distortions by Newton's method, in OpenCV's axes. They give a unit direction,
// or NaN where the model has folded over, and so no ray reaches the pixel.
float3 undistort_radial_tangential(float2 distorted, float4 k1_k2_p1_p2, float4 k3_to_k6) {
  float3 numerator = float3(k1_k2_p1_p2.xy, k3_to_k6.x), denominator = k3_to_k6.yzw;
  float2 p = k1_k2_p1_p2.zw;
  float2 at = distorted;
  [loop]
  for (int step = 0; step < kMaxNewtonSteps; ++step) {
    float r2 = dot(at, at);
    float3 powers = float3(r2, r2 * r2, r2 * r2 * r2), slopes = float3(1, 2 * r2, 3 * r2 * r2);
    float reciprocal = 1 / (1 + dot(denominator, powers));
    float radial = (1 + dot(numerator, powers)) * reciprocal;
    float radial_slope =
        2 * (dot(numerator, slopes) - radial * dot(denominator, slopes)) * reciprocal;
    float2 error = at * radial + 2 * at.x * at.y * p + (r2 + 2 * at * at) * p.yx - distorted;
    // The Jacobian is symmetric.
    float2 diagonal = radial + radial_slope * at * at + 2 * p * at.yx + 6 * p.yx * at;
    float off_diagonal = radial_slope * at.x * at.y + 2 * dot(p, at);
    float determinant = diagonal.x * diagonal.y - off_diagonal * off_diagonal;
    at -= (diagonal.yx * error - off_diagonal * error.yx) / determinant;
    if (abs(error.x) + abs(error.y) < kLensTolerance * (1 + r2)) {
      if (determinant > 0 && radial > 0) return normalize(float3(at, 1));
      break;
    }
  }
  return float3(kNan);
}

float3 undistort_fisheye(float2 distorted, float4 k) {
  float theta_d = length(distorted);
  float theta = min(theta_d, kPi / 2);
  [loop]
  for (int step = 0; step < kMaxNewtonSteps; ++step) {
    float theta2 = theta * theta;
    float4 powers = theta2 * float4(1, theta2, theta2 * theta2, theta2 * theta2 * theta2);
    float error = theta * (1 + dot(k, powers)) - theta_d;
    float slope = 1 + dot(k * float4(3, 5, 7, 9), powers);
    theta -= error / slope;
    if (abs(error) < kLensTolerance) {
      if (slope <= 0 || theta < 0 || theta > kPi) break;
      return float3(distorted * (theta_d > 1e-3 ? sin(theta) / theta_d : 1), cos(theta));
    }
  }
  return float3(kNan);
}

// What differs between one world's camera and another's.
struct Lens {
  float2 principal_point;
  float2 inverse_focal_length;
  float4 distortion[2];

  // From the principal point, in units of the focal length.
  float2 normalized(float2 pixel) { return (pixel - principal_point) * inverse_focal_length; }
}

// In the camera's space, as if it had no distortion. Its t is the depth.
[ForceInline]
Ray linear_ray(Sensor sensor, Lens lens, float2 pixel) {
  float2 at = lens.normalized(pixel) * float2(1, -1);
  if (sensor.has(Feature.Orthographic))
    return { float3(at, 0), float3(0, 0, -1), sensor.near, sensor.far };
  return { float3(0), float3(at, -1), sensor.near, sensor.far };
}

// With distortion, t is the range.
[ForceInline]
Ray camera_ray(Sensor sensor, Lens lens, float2 pixel) {
  float2 at = lens.normalized(pixel);
  Ray ray = linear_ray(sensor, lens, pixel);
  if (sensor.has(Feature.Fisheye)) {
    ray.direction = undistort_fisheye(at, lens.distortion[0]) * float3(1, -1, -1);
  } else if (sensor.has(Feature.RadialTangential)) {
    ray.direction =
        undistort_radial_tangential(at, lens.distortion[0], lens.distortion[1]) * float3(1, -1, -1);
    ray.t_min /= -ray.direction.z;
    ray.t_max /= -ray.direction.z;
  }
  return ray;
}

// How far a lidar moves and turns in a whole sweep, in its space at the start.
struct Sweep {
  float3 translation;
  float3 rotation;  // A rotation vector.
}

// With t the range. Its direction is NaN if it is to hit nothing.
[ForceInline]
Ray queried_ray(Sensor sensor, uint world, uint index) {
  static const float kLeastNormal = 0x1p-126, kLargest = 0x1.fffffep127;
  uint64_t at = uint64_t(world) * (sensor.size.x * sensor.size.y) + index;
  float3 origin = sensor.settings.origins[at], direction = sensor.settings.directions[at];
  float longest = max_component(abs(direction));
  if (!all(abs(origin) <= kMaxCoordinate) || !all(abs(direction) <= kLargest) ||
      longest < kLeastNormal) {
    return { float3(0), float3(kNan), sensor.near, sensor.far };
  }
  // Neither its square nor its reciprocal may leave the floats' range.
  direction *= longest > 0x1p40 ? 0x1p-80 : longest < 0x1p-40 ? 0x1p80 : 1;
  return { origin, normalize(direction), sensor.near, sensor.far };
}

// In the lidar's space at the ray's own time, and with t the range.
[ForceInline]
Ray lidar_ray(Sensor sensor, uint world, uint index) {
  if (sensor.has(Feature.RayQueries)) return queried_ray(sensor, world, index);
  float3 origin = float3(0);
  if (sensor.has(Feature.RayOrigins)) origin = sensor.origins[index].xyz;
  return { origin, sensor.ray_direction(index), sensor.near, sensor.far };
}

// The same in its space at the sweep's start.
[ForceInline]
Ray swept_ray(Sensor sensor, Sweep sweep, uint world, uint index) {
  Ray ray = lidar_ray(sensor, world, index);
  if (sensor.has(Feature.Sweep)) {
    float time = sensor.ray_time(index);
    let rotation = Quaternion.from_rotation_vector(sweep.rotation * time);
    ray.origin = rotation.rotate(ray.origin) + sweep.translation * time;
    ray.direction = rotation.rotate(ray.direction);
  }
  return ray;
}
