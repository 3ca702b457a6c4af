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

}  // namespace kiln::compile
