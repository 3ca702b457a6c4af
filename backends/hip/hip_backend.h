#pragma once

#include "backends/driver.h"

namespace kiln::backends {

// AMD's GPUs, through the HIP runtime, which is loaded when it is first needed. Compiled for AMD,
// not yet run on AMD hardware.
Backend HipBackend();

}  // namespace kiln::backends
