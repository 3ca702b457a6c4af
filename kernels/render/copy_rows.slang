// See Command.CopyRows. UNIT is the largest type to which all addresses and sizes are aligned.

static const uint kLanes = 32;

// Threads are a row of the source, and every `stride`th unit of it. A `source_pitch` of 0 repeats
// one row. At most one of `mask` and `indices` is not empty.
[shader("compute")]
[numthreads(4, kLanes, 1)]
void copy_rows(uint3 group: SV_GroupID, uint thread: SV_GroupIndex, uniform uint stride,
               uniform uint source_rows, uniform uint destination_rows, uniform uint64_t row_size,
               uniform uint64_t source_pitch, uniform uint64_t destination_pitch,
               StructuredBuffer<uint8_t> mask, StructuredBuffer<uint> indices,
               StructuredBuffer<UNIT> source, RWStructuredBuffer<UNIT> destination) {
  uint from = 4 * group.x + thread / kLanes;
  if (from >= source_rows || (mask.getCount() != 0 && mask[from] == 0)) return;
  uint to = from;
  if (indices.getCount() != 0) to = indices[from];
  if (to >= destination_rows) return;
  for (uint64_t i = group.y * kLanes + thread % kLanes; i < row_size; i += stride) {
    destination[to * destination_pitch + i] = source[from * source_pitch + i];
  }
}
