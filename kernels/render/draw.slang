// A frame's last step: casts a ray through each pixel. OUTPUT_COLOR, OUTPUT_DEPTH and OUTPUT_LABEL
// say what is written.

import instance;
import mesh;
import pose;
import shading;
import view;

// The pixels of one wave.
static const uint2 kTile = uint2(8, 4);
static const uint kLanes = 32;
static const uint kNothing = ~0u;

struct Hit {
  float depth;
  uint instance;
  uint part;
}

// What the earlier steps found, for all worlds.
struct Visible {
  uint slots;
  StructuredBuffer<uint> counts;
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<ToInstance> transforms;

  // A bit for each of up to 32 footprints, from `first` on, that may cover the pixel.
  uint candidates(uint first, uint count, uint2 pixel) {
#if defined(KILN_CPU) && !defined(WAVES_EVERYWHERE)
    // A wave operation would make every thread a fiber. Tests accept that, to cover the other branch.
    return ~0u >> (kLanes - min(count, kLanes));
#else
    // Each lane tests one footprint against the whole tile.
    uint2 corner = pixel / kTile * kTile;
    uint lane = (pixel.y - corner.y) * kTile.x + (pixel.x - corner.x);
    return WaveMaskBallot(~0u, lane < count && footprints[first + lane].overlaps(corner, corner + kTile - 1));
#endif
  }

  // All of a wave's lanes must call this, also those outside the picture, which no footprint covers.
  Hit trace(StructuredBuffer<Instance> instances, Camera camera, uint world, uint2 pixel) {
    Hit hit = {camera.far, kNothing, 0};
    float3 direction = camera.direction_of(pixel);
    uint count = counts[world];
    for (uint done = 0; done < count; done += kLanes) {
      uint first = world * slots + done;
      for (uint rest = candidates(first, count - done, pixel); rest != 0; rest &= rest - 1) {
        Footprint footprint = footprints[first + firstbitlow(rest)];
        if (!footprint.overlaps(pixel, pixel) | (footprint.nearest() > hit.depth)) continue;
        uint instance = footprint.instance();
        // At equal depths the lower index wins, so that the order of the footprints never shows.
        float far = instance < hit.instance ? asfloat(asuint(hit.depth) + 1) : hit.depth;
        Ray ray = transforms[world * slots + instance].ray_of(direction);
        if (intersect(instances, instance, ray, camera.near, far, hit.part)) {
          hit.depth = far;
          hit.instance = instance;
        }
      }
    }
    return hit;
  }
}

float3 color_of(Instance instance, uint part, ToInstance transform, Rotation camera_to_world,
                float3 direction) {
  // The normal of a tiny triangle would underflow when it is squared.
  float3 normal = transform.normal_from(normal_of(instance, part));
  normal = normalize(normal / max(abs(normal.x), max(abs(normal.y), abs(normal.z))));
  if (dot(normal, direction) > 0) normal = -normal;
  return shade(instance.color, camera_to_world.apply(normal), camera_to_world.apply(-normalize(direction)));
}

// Threads are world, column, row. The world comes first, since only that axis can be so long.
[shader("compute")] [numthreads(1, 8, 8)]
void draw(uint3 id : SV_DispatchThreadID,
#ifdef OUTPUT_COLOR
          RWStructuredBuffer<uint8_t> color,
#endif
#ifdef OUTPUT_DEPTH
          RWStructuredBuffer<float> depth,
#endif
#ifdef OUTPUT_LABEL
          RWStructuredBuffer<int> label,
#endif
          uniform Camera camera, uniform Bodies bodies, uniform Visible visible,
          StructuredBuffer<Instance> instances) {
  uint world = id.x;
  uint2 pixel = id.yz;
  Hit hit = visible.trace(instances, camera, world, pixel);
  if (any(pixel >= camera.size)) return;
  bool missed = hit.instance == kNothing;
  uint64_t index = (uint64_t(world) * camera.size.y + pixel.y) * camera.size.x + pixel.x;

#ifdef OUTPUT_DEPTH
  depth[index] = missed ? 0 : hit.depth;
#endif
#ifdef OUTPUT_LABEL
  label[index] = missed ? -1 : instances[hit.instance].label;
#endif
#ifdef OUTPUT_COLOR
  float3 light = float3(0);
  if (!missed) {
    light = color_of(instances[hit.instance], hit.part,
                     visible.transforms[world * visible.slots + hit.instance],
                     bodies.pose_of(world, camera.body).rotation.after(camera.on_body.rotation),
                     camera.direction_of(pixel));
  }
  color[3 * index] = encode_srgb(light.r);
  color[3 * index + 1] = encode_srgb(light.g);
  color[3 * index + 2] = encode_srgb(light.b);
#endif
}
