// Operations on a whole wave, all of whose lanes must call them.

static const uint kLanes = 32;

// On the CPU a wave operation makes every thread a fiber. Tests accept that, to cover the GPU's
// code.
#if defined(KILN_SOFTWARE_WAVES) && !defined(WAVES_EVERYWHERE)
static const bool kUseWaves = false;
#else
static const bool kUseWaves = true;
#endif

// Lets its lanes see what the others wrote before.
void sync_wave() { __intrinsic_asm "__syncwarp()"; }

uint ballot(bool vote) { return WaveMaskBallot(~0u, vote); }
bool any_lane(bool vote) { return kUseWaves ? ballot(vote) != 0 : vote; }
uint shuffle(uint value, uint lane) { return WaveMaskReadLaneAt(~0u, value, int(lane)); }
float shuffle(float value, uint lane) { return WaveMaskReadLaneAt(~0u, value, int(lane)); }
// This also tells the compiler that all lanes have one value, for which a GPU has registers apart.
uint from_first_lane(uint value) { return kUseWaves ? shuffle(value, 0) : value; }
float2 shuffle(float2 value, uint lane) {
  return { shuffle(value.x, lane), shuffle(value.y, lane) };
}
float3 shuffle(float3 value, uint lane) {
  return { shuffle(value.xy, lane), shuffle(value.z, lane) };
}

uint inclusive_scan(uint value, uint lane) {
  [ForceUnroll]
  for (uint step = 1; step < kLanes; step *= 2) {
    uint earlier = shuffle(value, lane - step);
    if (lane >= step) value += earlier;
  }
  return value;
}

// How many lanes before this one are in the mask.
uint rank_in(uint mask, uint lane) { return countbits(mask << 1 << (kLanes - 1 - lane)); }

// Where the lanes' items are numbered in a row, and `end` is the inclusive scan of their counts:
// the lane that has an item. Past the last item, it is the last lane.
uint owner_of(uint item, uint end) {
  uint owner = 0;
  [ForceUnroll]
  for (uint step = kLanes / 2; step != 0; step /= 2) {
    if (shuffle(end, owner + step - 1) <= item) owner += step;
  }
  return owner;
}

// Slang would shuffle five times, where NVIDIA's GPUs have one instruction. See platform.h.
#ifdef KILN_CUDA
uint wave_min(uint value) { __intrinsic_asm "KILN_REDUCE(__reduce_min_sync, _waveMin)(~0u, $0)"; }
uint wave_max(uint value) { __intrinsic_asm "KILN_REDUCE(__reduce_max_sync, _waveMax)(~0u, $0)"; }
uint wave_sum(uint value) { __intrinsic_asm "KILN_REDUCE(__reduce_add_sync, _waveSum)(~0u, $0)"; }
#else
uint wave_min(uint value) { return WaveMaskMin(~0u, value); }
uint wave_max(uint value) { return WaveMaskMax(~0u, value); }
uint wave_sum(uint value) { return WaveMaskSum(~0u, value); }
#endif
