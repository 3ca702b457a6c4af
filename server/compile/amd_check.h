// With no AMD GPU at hand, this proves what can be proved of a kernel.

#pragma once

#include <span>

#include "base/status.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln::compile::testing {

// Compiles the sources with the real hipRTC for gfx90a, gfx942 and gfx1100, which takes about a
// second for each of both. Fails unless every code object is for its architecture, and has its
// arguments and its group's size as the signature has them.
absl::Status CheckForAmd(std::span<const v1::KernelSource> sources);

}  // namespace kiln::compile::testing
