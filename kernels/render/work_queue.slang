// The worlds that a frame draws, for the passes whose waves each take work until none is left.

import layout;
import wave;

// It has a cache line to itself, since a line takes one atomic operation at a time.
struct QueueCount {
  uint value;
  uint padding[31];
}

enum RefillingPass : uint { Trace, Shadow }

// Its buffers are empty if the frame has no such pass.
struct WorkQueue {
  RWStructuredBuffer<uint> drawn_worlds;
  // How many worlds there are, and then how many strips each shard of each pass has taken.
  RWStructuredBuffer<QueueCount> queue_counts;

  void clear() {
    for (uint i = 0; i < queue_counts.getCount(); ++i) queue_counts[i].value = 0;
  }

  void add(uint world) {
    if (queue_counts.getCount() == 0) return;
    uint place;
    InterlockedAdd(queue_counts[0].value, 1, place);
    drawn_worlds[place] = world;
  }

  // For a whole wave. Gives one of a world's `strips`; or kNoIndex for the world, once the shard
  // has none left. The strips are dealt to `shards` in turn.
  uint take(RefillingPass pass, uint shard, uint shards, uint strips, uint lane, out uint strip) {
    uint worlds = queue_counts[0].value, taken = 0;
    if (lane == 0) InterlockedAdd(queue_counts[1 + 2 * shard + uint(pass)].value, 1, taken);
    taken = from_first_lane(taken) * shards + shard;
    uint place = taken / strips;
    strip = taken - place * strips;
    return from_first_lane(place < worlds ? drawn_worlds[place] : kNoIndex);
  }
}
