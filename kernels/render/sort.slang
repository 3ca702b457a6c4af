// Sorts a sensor's footprints from front to back, so that what lies behind a hit can be skipped.

import footprint;

// The order only saves work, so each run of this many is sorted apart, in linear time overall.
static const uint kRun = 256;

// Threads are a world, and every `stride`th of its sensor's footprints. It is a rank sort: each
// counts those that precede its own.
[shader("compute")]
[numthreads(1, 64, 1)]
void sort(uint3 id: SV_DispatchThreadID, uniform uint stride, uniform FootprintLists lists,
          StructuredBuffer<uint> counts, StructuredBuffer<Footprint> footprints,
          RWStructuredBuffer<Footprint> sorted) {
  uint world = id.x;
  uint traced = counts[lists.count_index(world, kSensorList)];
  uint rasterized = counts[lists.rasterized_count_index(world)];
  for (uint i = id.y; i < traced + rasterized; i += stride) {
    bool is_traced = i < traced;
    uint count = is_traced ? traced : rasterized, index = is_traced ? i : i - traced;
    uint start = is_traced ? 0 : lists.capacity - rasterized;
    uint first = start + index / kRun * kRun, end = min(first + kRun, start + count);
    uint list = lists.start(world, kSensorList);
    Footprint own = footprints[list + start + index];
    uint rank = 0;
    for (uint other = first; other < end; ++other)
      rank += uint(footprints[size_t(list) + other].sort_key() < own.sort_key());
    sorted[world * lists.capacity + first + rank] = own;
  }
}
