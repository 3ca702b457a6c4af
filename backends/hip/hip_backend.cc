#include "backends/hip/hip_backend.h"

#include "backends/gpu/gpu_backend.h"
#include "backends/hip/hip_api.h"

namespace kiln::backends {

Backend HipBackend() { return GpuBackend<HipApi>::Get(); }

}  // namespace kiln::backends
