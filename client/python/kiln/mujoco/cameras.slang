// Turns a batched model's camera into each world's intrinsics.
import batch;

[shader("compute")] [numthreads(128, 1, 1)]
void vary_camera(uint3 id : SV_DispatchThreadID, uniform Worlds worlds, uniform uint cameras,
                 uniform uint index, uniform float2 size, uniform bool is_orthographic,
                 StructuredBuffer<float> cam_fovy, StructuredBuffer<float2> cam_sensorsize,
                 StructuredBuffer<float4> cam_intrinsic, RWStructuredBuffer<float4> intrinsics) {
  if (!worlds.Has(id.x)) return;
  let camera = Item(id.x, index, cameras);
  let fovy = camera.In(cam_fovy);
  let sensor = camera.In(cam_sensorsize);
  let centre = (size - 1) / 2;
  if (is_orthographic || sensor.y == 0) {
    let focal = size.y / (is_orthographic ? fovy : 2 * tan(radians(fovy) / 2));
    intrinsics[id.x] = float4(focal, focal, centre);
  } else {
    // A sensor of another shape than the picture is cropped.
    let pixels = camera.In(cam_intrinsic) * max(size.x / sensor.x, size.y / sensor.y);
    intrinsics[id.x] = float4(pixels.xy, centre - pixels.zw);
  }
}
