#pragma once

#include "kiln/v1/kernel.pb.h"

namespace kiln::runtime {

// The kernel that makes a texture's mip levels.
v1::KernelSource MipKernelSource();

}  // namespace kiln::runtime
