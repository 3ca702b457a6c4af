// Notes which of each list's footprints overlap each strip of its grid.

import sensor;
import state;

// Threads are a world, a strip, and a list.
[shader("compute")]
[numthreads(1, 2 * kStrips, 1)]
void bin(uint3 id: SV_DispatchThreadID, uniform Sensor sensor, uniform StripLayout layout,
         StructuredBuffer<WorldState> states, StructuredBuffer<uint> counts,
         StructuredBuffer<Footprint> footprints, StructuredBuffer<Footprint> sorted,
         RWStructuredBuffer<uint> strips) {
  uint world = id.x, list = id.z;
  FootprintLists lists = layout.lists;
  uint count = counts[lists.count_index(world, list)];
  if (count == 0) return;
  uint2 shift = StripLayout.shift_for(
      list < kFirstShadowList ? sensor.size : uint2(states[world].drawn_texels()));
  bool2 is_cut = bool2(id.y < kStrips, id.y >= kStrips);
  uint2 first = uint2(id.y % kStrips) << shift, last = first + (1u << shift) - 1;
  let cells = CellRange(select(is_cut, first, uint2(0)), select(is_cut, last, uint2(kLastCell)));

  let listed = list == kSensorList ? sorted : footprints;
  uint start = lists.read_start(world, list);
  for (uint done = 0; done < count; done += 32) {
    uint bits = 0;
    for (uint i = 0; i < min(count - done, 32); ++i)
      bits |= uint(listed[start + done + i].overlaps(cells)) << i;
    strips[layout.first_word(world, list, id.y) + done / 32] = bits;
  }
}
