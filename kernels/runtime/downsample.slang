// Makes one mip level from the one before. A texel is the mean of the volume that it covers, so an
// odd size loses no row, and the layers of an array stay apart. Loads decode sRGB and stores encode
// it, so the mean is of linear values. If it `is_bilinear`, a texel is a sample at its centre
// instead.
//
// Threads along Z are the layers from `first_layer` on. `written` has a word for each of them,
// which is not 0 if the client has given it texels of its own.

// With bytes, Mesa's software renderer rounds each of its interpolations.
float4 interpolate(float4 a, float4 b, float share, bool has_bytes) {
  if (!has_bytes) return lerp(a, b, share);
  return floor(lerp(round(255 * a), round(255 * b), share) + 0.5) / 255;
}

// `at` is in texels, from the first one's centre.
float4 sample_bilinear(Texture3D<float4> source, float3 at, uint3 size, bool has_bytes) {
  int3 low = int3(at), high = min(low + 1, int3(size) - 1);
  let share = at - low;
  float4 along_z[2];
  for (int z = 0; z < 2; ++z) {
    float4 along_y[2];
    for (int y = 0; y < 2; ++y) {
      let row = int3(y == 0 ? low.y : high.y, z == 0 ? low.z : high.z, 0);
      along_y[y] = interpolate(source.Load(int4(low.x, row)), source.Load(int4(high.x, row)),
                               share.x, has_bytes);
    }
    along_z[z] = interpolate(along_y[0], along_y[1], share.y, has_bytes);
    if (share.z == 0) return along_z[0];
  }
  return interpolate(along_z[0], along_z[1], share.z, has_bytes);
}

[shader("compute")]
[numthreads(16, 8, 1)]
void downsample(uint3 thread: SV_DispatchThreadID, Texture3D<float4> source,
                uniform uint3 source_size, RWTexture3D<float4> destination, uniform uint3 size,
                uniform uint first_layer, StructuredBuffer<uint> written, uniform bool has_mean,
                uniform bool is_bilinear, uniform bool has_bytes) {
  let id = thread + uint3(0, 0, first_layer);
  if (any(id >= size) || written[thread.z] != 0) return;
  // In these units a source texel is `size` wide, and every edge is a whole number.
  let low = id * source_size;
  let high = low + source_size;
  if (!has_mean) {
    destination[id] = source.Load(int4(int3((low + high) / (2 * size)), 0));
    return;
  }
  if (is_bilinear) {
    destination[id] = sample_bilinear(source, float3(low + high) / float3(2 * size) - 0.5,
                                      source_size, has_bytes);
    return;
  }
  let first = low / size;
  let last = (high - 1) / size;

  float4 mean = 0;
  for (uint z = first.z; z <= last.z; ++z) {
    for (uint y = first.y; y <= last.y; ++y) {
      for (uint x = first.x; x <= last.x; ++x) {
        let at = uint3(x, y, z);
        let share = float3(min(high, (at + 1) * size) - max(low, at * size)) / float3(source_size);
        mean += share.x * share.y * share.z * source.Load(int4(int3(at), 0));
      }
    }
  }
  destination[id] = mean;
}
