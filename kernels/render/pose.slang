// Rigid motions.

// A unit quaternion.
struct Rotation {
  float w;
  float3 xyz;

  Rotation inverse() { return {w, -xyz}; }

  float3 apply(float3 v) { return v + 2 * cross(xyz, cross(xyz, v) + w * v); }

  // `inner`, and then this.
  Rotation after(Rotation inner) {
    return {w * inner.w - dot(xyz, inner.xyz), w * inner.xyz + inner.w * xyz + cross(xyz, inner.xyz)};
  }
}

struct Pose {
  float3 position;
  Rotation rotation;
}

static const int kNoBody = -1;

// The poses of a scene's bodies.
struct Bodies {
  StructuredBuffer<Pose> poses;  // [worlds, count]
  uint count;

  // Clients write these, so the rotation is normalised here. One of length 0 becomes NaN.
  Pose pose_of(uint world, int body) {
    if (body == kNoBody) return {float3(0), {1, float3(0)}};
    Pose pose = poses[uint64_t(world) * count + body];
    float scale = rsqrt(pose.rotation.w * pose.rotation.w + dot(pose.rotation.xyz, pose.rotation.xyz));
    return {pose.position, {pose.rotation.w * scale, pose.rotation.xyz * scale}};
  }
}
