#pragma once

#include "backends/driver.h"

namespace kiln::backends {

// The host's processor, as one adapter. Its kernels are native code that runs in this process.
Backend CpuBackend();

}  // namespace kiln::backends
