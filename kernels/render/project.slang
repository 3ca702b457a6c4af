// A frame's first step: finds the instances that each world's camera can see, and where.

import instance;
import pose;
import view;

// Cover the rounding of a projected corner.
static const float kMarginPixels = 0.05;
static const float kDepthSlack = 1 - 1.0 / (1 << 12);

// The footprint of the box centre + [-1, 1]^3 * axes, in the camera's space, if that is in view.
Optional<Footprint> footprint_of(uint instance, Camera camera, float3 centre, float3x3 axes) {
  float2 last_pixel = float2(camera.size - 1);
  float2 least = float2(float.maxValue), most = float2(-float.maxValue);
  float nearest = float.maxValue, farthest = -float.maxValue;
  bool4 beyond_edge = true;
  [ForceUnroll]
  for (int corner = 0; corner < 8; ++corner) {
    float3 point = centre + mul(float3((corner >> int3(0, 1, 2)) & 1) * 2 - 1, axes);
    float depth = -point.z;
    // The pixel times the depth. Testing that against the picture's edges is right behind the camera too.
    float2 scaled = float2(point.x, -point.y) * camera.focal_length + camera.principal_point * depth;
    beyond_edge &= bool4(scaled < -depth, scaled > (last_pixel + 1) * depth);
    least = min(least, scaled / depth);
    most = max(most, scaled / depth);
    nearest = min(nearest, depth);
    farthest = max(farthest, depth);
  }
  if (any(beyond_edge) || farthest < camera.near * kDepthSlack) return none;
  // Depths round by a fraction of the largest.
  nearest -= farthest * (1 - kDepthSlack);
  if (nearest > camera.far) return none;
  if (nearest <= 0) return Footprint(instance, uint2(0), camera.size - 1, 0);

  float2 first = max(ceil(least - kMarginPixels), 0);
  float2 last = min(floor(most + kMarginPixels), last_pixel);
  if (!all(first <= last)) return none;
  return Footprint(instance, uint2(first), uint2(last), nearest);
}

// A thread for each slot of the instance table, in each world.
[shader("compute")] [numthreads(128, 1, 1)]
void project(uint3 id : SV_DispatchThreadID, uniform Camera camera, uniform Bodies bodies,
             uniform uint slots, StructuredBuffer<Instance> instances,
             RWStructuredBuffer<ToInstance> transforms,  // [worlds, slots]
             RWStructuredBuffer<Footprint> footprints,   // [worlds, slots], filled from the front
             RWStructuredBuffer<uint> counts) {          // [worlds], zero before
  uint world = id.x / slots, slot = id.x % slots;
  if (world >= counts.getCount() || instances[slot].shape == Shape.None) return;
  Instance instance = instances[slot];

  // Large positions cancel before the small offsets are added, which keeps precision far from the origin.
  Pose carrier = bodies.pose_of(world, camera.body);
  Pose body = bodies.pose_of(world, instance.body);
  float3 offset = body.position - carrier.position + body.rotation.apply(instance.on_body.position) -
                  carrier.rotation.apply(camera.on_body.position);
  Rotation to_camera = carrier.rotation.after(camera.on_body.rotation).inverse();
  Rotation turn = to_camera.after(body.rotation.after(instance.on_body.rotation));
  float3 origin = to_camera.apply(offset);
  float3 x = turn.apply(float3(1, 0, 0)), y = turn.apply(float3(0, 1, 0)), z = turn.apply(float3(0, 0, 1));
  if (!isfinite(dot(origin, origin) + turn.w)) return;  // What has no place is not drawn.

  Optional<Footprint> footprint = Footprint(slot, uint2(0), camera.size - 1, 0);
  if (isfinite(instance.half_extents.x)) {
    float3 centre = origin + mul(instance.centre * instance.scale, float3x3(x, y, z));
    float3 reach = instance.half_extents * instance.scale;
    footprint = footprint_of(slot, camera, centre, float3x3(x * reach.x, y * reach.y, z * reach.z));
  }
  if (!footprint.hasValue) return;

  transforms[id.x] = {float4(x, -dot(x, origin)) / instance.scale.x,
                      float4(y, -dot(y, origin)) / instance.scale.y,
                      float4(z, -dot(z, origin)) / instance.scale.z};
  uint place;
  InterlockedAdd(counts[world], 1, place);
  footprints[world * slots + place] = footprint.value;
}
