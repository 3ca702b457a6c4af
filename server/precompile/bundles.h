#pragma once

#include <string_view>

#include "server/compile/target.h"

namespace kiln::precompile {

// The bytes of this build's compile::KernelBundle that the target can run. Empty if it has none.
std::string_view BundleFor(const compile::Target& target);

}  // namespace kiln::precompile
