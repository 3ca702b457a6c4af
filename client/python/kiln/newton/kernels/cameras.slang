// Gives a camera its pose and its lens in each world. `rows` says which of Newton's each has.
import arrays;
import kiln.pose;

Pose Compose(Pose outer, Pose inner) {
  return Pose(outer.transform(inner.position), outer.w * inner.w - dot(outer.xyz, inner.xyz),
              outer.w * inner.xyz + inner.w * outer.xyz + cross(outer.xyz, inner.xyz));
}

// `bodies` are the scene's, whose `poses` have been written.
[shader("compute")] [numthreads(128, 1, 1)]
void place_camera(uint3 id : SV_DispatchThreadID, StructuredBuffer<int> rows,
                  StructuredBuffer<Transform> transforms, StructuredBuffer<int> bodies,
                  StructuredBuffer<Pose> poses, RWStructuredBuffer<Pose> mounts) {
  uint world = id.x, worlds = rows.getCount();
  if (world >= worlds) return;
  var mount = PoseAt(Nowhere());
  if (rows[world] != kNone) {
    mount = transforms[rows[world]].ToPose();
    if (bodies[world] != kNone)
      mount = Compose(poses[world * (poses.getCount() / worlds) + bodies[world]], mount);
  }
  mounts[world] = mount;
}

// The picture covers the least part of the image plane that has its shape and holds the aperture.
[shader("compute")] [numthreads(128, 1, 1)]
void focus_camera(uint3 id : SV_DispatchThreadID, uniform float2 size, StructuredBuffer<int> rows,
                  StructuredBuffer<float> camera_focal_length,
                  StructuredBuffer<float2> camera_aperture,
                  StructuredBuffer<float2> camera_aperture_offset,
                  StructuredBuffer<float> camera_pixel_aspect_ratio,
                  RWStructuredBuffer<float4> intrinsics) {
  if (id.x >= rows.getCount() || rows[id.x] == kNone) return;
  let camera = rows[id.x];
  let proportions = float2(camera_pixel_aspect_ratio[camera], 1);
  let needed = camera_aperture[camera] / (size * proportions);
  let pixel = proportions * max(needed.x, needed.y);
  // Rows run down, and the first pixel's centre is 0, 0.
  let centre = (size - 1) / 2 + float2(-1, 1) * camera_aperture_offset[camera] / pixel;
  intrinsics[id.x] = float4(camera_focal_length[camera] / pixel, centre);
}
