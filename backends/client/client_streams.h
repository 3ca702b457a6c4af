// What ClientGpu does with streams in each vendor's own way. The GPU's context must be current.

#pragma once

#include <functional>

#include <absl/functional/function_ref.h>

#include "backends/client/client_gpu.h"
#include "backends/cuda/cuda_api.h"
#include "backends/hip/hip_api.h"

namespace kiln::backends {

absl::Status HoldStream(const CudaApi& api, CUstream stream, const StreamWait& wait);
absl::Status HoldStream(const HipApi& api, hipStream_t stream, const StreamWait& wait);

absl::Status OnCapturedGraphEnd(const CudaApi& api, CUstream stream,
                                std::function<void()> callback);
inline absl::Status OnCapturedGraphEnd(const HipApi& /*api*/, hipStream_t /*stream*/,
                                       const std::function<void()>& /*callback*/) {
  return Unimplemented("HIP's graphs cannot hold Kiln's work");
}

// Makes calls as if no graph were being captured.
absl::Status IgnoringCaptures(const CudaApi& api, absl::FunctionRef<absl::Status()> calls);
inline absl::Status IgnoringCaptures(const HipApi& /*api*/,
                                     absl::FunctionRef<absl::Status()> calls) {
  return calls();
}

}  // namespace kiln::backends
