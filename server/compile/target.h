#pragma once

#include <string>

namespace kiln::compile {

// What kernels are compiled for, as in an adapter's listing.
struct Target {
  std::string backend;       // "cuda" or "cpu".
  std::string architecture;  // Such as "sm_90" or "x86_64".
};

}  // namespace kiln::compile
