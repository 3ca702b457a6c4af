// The first header of a kernel without bounds checks. It includes Slang's prelude unedited, and
// leaves the macros that make Slang's output a function which the wrapper can call.

#ifndef KILN_UNCHECKED_H
#define KILN_UNCHECKED_H

// clang-format off
#include "platform.h"
#include "slang_prelude.h"
#include "atomics.h"
#include "operators.h"
#include "waves.h"
#include "intrinsics.h"
// clang-format on

// The entry point becomes an ordinary function.
#undef __global__
#define __global__ __device__ __forceinline__

// Slang declares one variable for a module's globals, on which launches would race. With these two
// macros it declares a function instead, which the wrapper defines to find them in the arguments.
#undef __constant__
#define __constant__ __device__
#define SLANG_globalParams (*kiln_globals())
#define KILN_DEFINE_GLOBALS                                       \
  extern "C" __device__ decltype(kiln_globals()) kiln_globals() { \
    return (decltype(kiln_globals()))(kiln::launch + 1);          \
  }

// Slang passes this keyword through. The compiler's flags give it its meaning.
#define precise

#endif
