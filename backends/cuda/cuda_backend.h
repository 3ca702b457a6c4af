#pragma once

#include "backends/driver.h"

namespace kiln::backends {

// NVIDIA's GPUs, through the Driver API, which is loaded when it is first needed.
Backend CudaBackend();

}  // namespace kiln::backends
