#pragma once

#include <malloc.h>

namespace kiln {

// Bulk data passes through a process in blocks of a few MiB. By default glibc would give each back
// to the system, and then fault its pages in again for the next.
inline void KeepFreedBlocks() {
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Small blocks are merged as they are freed. Otherwise one call would merge all of a large
  // scene's, which takes tens of milliseconds.
  mallopt(M_MXFAST, 0);
}

}  // namespace kiln
