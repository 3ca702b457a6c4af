// What must precede Slang's prelude: CUDA's built-ins, where the compiler lacks them, and the means
// to find a launch's arguments and to end a thread. Nothing here includes a system header.

#ifndef KILN_PLATFORM_H
#define KILN_PLATFORM_H

// clang-format off
#if defined(__SPIRV__)
#include "spirv_builtins.h"
#include "spirv_threads.h"
#ifdef KILN_TAKES_TURNS
#include "spirv_turns.h"
#else
#include "spirv_sub_groups.h"
#endif
static_assert(sizeof(kiln::Thread) <= 64, "the toolchain makes room for 16 words");
#include "shim_waves.h"
#include "gpu_launch.h"
#include "shim_ptx.h"
#elif defined(__HIP__)
#include "hip_builtins.h"
#include "hip_threads.h"
#include "shim_waves.h"
#include "gpu_launch.h"
#include "shim_ptx.h"
#elif defined(__CUDACC__)
#define KILN_NVRTC 1
#include "gpu_launch.h"
#else
#define KILN_HOST 1
#include "cpu_waves.h"
#include "shim_waves.h"
#include "shim_ptx.h"
#endif
// clang-format on

// The prelude then includes cuda_fp16.h, and finds the one in this folder.
#define SLANG_CUDA_ENABLE_HALF 1

// The renderer's wave reductions: an instruction since Ampere, and else the prelude's function.
#if __CUDA_ARCH__ >= 800
#define KILN_REDUCE(instruction, function) instruction
#else
#define KILN_REDUCE(instruction, function) function
#endif

#endif
