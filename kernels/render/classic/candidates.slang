// Which items a ray may hit.

import state;
import wave;

// A thread draws a square of pixels. On the CPU they share what is found for all of them.
static const uint kTileSide = kUseWaves ? 1 : kLeastStripCells;

// The footprints of one list that hold one cell, in the list's order.
struct Candidates {
  StructuredBuffer<Footprint> footprints;
  StructuredBuffer<uint> strips;
  uint start;
  uint count;
  uint64_t column;
  uint64_t row;
  CellRange cell;
  // A bit for each of the first that the strips have, if it is to be left out.
  uint64_t pruned = 0;
  uint done = 0;
  uint bits = 0;
  uint visited = 0;
  uint64_t place = 0;  // The last one's bit of `pruned`.

  [mutating]
  bool next(out Footprint footprint) {
    footprint = Footprint(uint4(0));
    for (;;) {
      for (; bits == 0; done += 32) {
        if (done >= count) return false;
        bits = strips[column + done / 32] & strips[row + done / 32];
      }
      uint index = start + done - 32 + firstbitlow(bits);
      bits &= bits - 1;
      if (kTileSide > 1 && (pruned & (place = uint64_t(visited < 64) << (visited++ & 63))) != 0)
        continue;
      footprint = footprints[index];
      if (footprint.overlaps(cell)) return true;
    }
  }
}
