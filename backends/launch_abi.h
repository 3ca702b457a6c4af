// What a launch passes to a compiled kernel, the same on every back end. The wrapper that the
// compiler generates is the other side of this contract.

#pragma once

#include <cstdint>

namespace kiln::backends {

// The kernel that a GPU module exports.
inline constexpr const char* kKernelSymbol = "kiln_main";

// The most bytes of arguments, with the header, that every driver takes.
inline constexpr uint32_t kMaxArgumentBytes = 4096;

// Why a bounds check ended a thread.
enum class Overrun : uint8_t {
  kBuffer = 1,
  kArray = 2,
  kByteAddress = 3,  // Past the end, or misaligned.
  kVector = 4,
  kMatrix = 5,
};

// The start of every block of arguments. The global parameters follow, then the entry point's.
struct LaunchHeader {
  // A 64-bit word in host memory. A thread that fails a bounds check stores
  // `launch_number << 32 | Overrun` there, with one plain store, and ends.
  uint64_t overrun_address = 0;
  uint32_t launch_number = 0;
  uint32_t unused = 0;
};
static_assert(sizeof(LaunchHeader) == 16);

}  // namespace kiln::backends
