// The worlds that a frame draws, for the passes whose waves each take work until none is left.

import layout;
import wave;

enum RefillingPass : uint { Trace, Shadow, Count }

// Its buffers are empty if the frame has no such pass.
struct WorkQueue {
  RWStructuredBuffer<uint> drawn_worlds;
  // How many strips each pass has taken, and then how many worlds there are.
  RWStructuredBuffer<uint> queue_counts;

  void clear() {
    for (uint i = 0; i < queue_counts.getCount(); ++i) queue_counts[i] = 0;
  }

  void add(uint world) {
    if (queue_counts.getCount() == 0) return;
    uint place;
    InterlockedAdd(queue_counts[uint(RefillingPass.Count)], 1, place);
    drawn_worlds[place] = world;
  }

  // For a whole wave. Gives one of a world's `strips`; or kNoIndex for the world, once none is
  // left.
  uint take(RefillingPass pass, uint strips, uint lane, out uint strip) {
    uint taken = 0;
    if (lane == 0) InterlockedAdd(queue_counts[uint(pass)], 1, taken);
    taken = from_first_lane(taken);
    uint place = taken / strips;
    strip = taken - place * strips;
    return from_first_lane(place < queue_counts[uint(RefillingPass.Count)] ? drawn_worlds[place]
                                                                           : kNoIndex);
  }
}
