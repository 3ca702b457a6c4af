// A frame's second step: puts near instances first, so that rays can skip those behind their hits.

import view;

// The order only saves work, so each run of this many is sorted apart, in linear time overall.
static const uint kRun = 256;

// A thread for each footprint counts those that belong before it.
[shader("compute")] [numthreads(128, 1, 1)]
void sort(uint3 id : SV_DispatchThreadID, uniform uint slots, StructuredBuffer<uint> counts,
          StructuredBuffer<Footprint> footprints, RWStructuredBuffer<Footprint> sorted) {
  uint world = id.x / slots, place = id.x % slots;
  if (world >= counts.getCount() || place >= counts[world]) return;
  float nearest = footprints[id.x].nearest();
  uint first = id.x - place % kRun;
  uint length = min(kRun, counts[world] - place / kRun * kRun);
  uint rank = 0;
  for (uint other = first; other != first + length; ++other) {
    float theirs = footprints[other].nearest();
    rank += uint((theirs < nearest) | ((theirs == nearest) & (other < id.x)));
  }
  sorted[first + rank] = footprints[id.x];
}
