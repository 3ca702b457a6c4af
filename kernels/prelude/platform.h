// What must precede Slang's prelude: CUDA's built-ins, where the compiler lacks them, and the means
// to find a launch's arguments and to end a thread. Nothing here includes a system header.

#ifndef KILN_PLATFORM_H
#define KILN_PLATFORM_H

#ifdef __CUDACC__

#include "launch.h"

namespace kiln {

// Every thread of a group stores the same address here, so no barrier is needed.
__shared__ const LaunchHeader* launch;

__device__ __forceinline__ void EndThread() { asm volatile("exit;"); }

}  // namespace kiln

#else

#include "cpu_atomics.h"
#include "cpu_builtins.h"
#include "cpu_threads.h"
#include "cpu_waves.h"

#endif

#endif
