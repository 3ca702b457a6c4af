#pragma once

#include <string>

namespace kiln::compile {

// What kernels are compiled for, as in an adapter's listing.
struct Target {
  std::string backend;  // "cuda", "hip" or "cpu".
  // Such as "sm_90", "gfx942" or "x86_64". For HIP, "host" gives code for the CPU, which is what a
  // stand-in for its runtime runs.
  std::string architecture;
};

// "x86_64" is this machine's own processor. Code for this one runs on any with AVX2.
inline constexpr const char* kPortableCpuArchitecture = "x86-64-v3";

inline bool RunsPortableCpuCode() { return __builtin_cpu_supports("x86-64-v3") != 0; }

}  // namespace kiln::compile
