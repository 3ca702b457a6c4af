#include "backends/cuda/cuda_api.h"

#include <algorithm>
#include <cstdlib>

namespace kiln::backends {
namespace {

// After these, only a new process can use the device (cuda.h, CUresult).
constexpr std::array kStickyErrors = {
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_CONTAINED,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUDA_ERROR_EXTERNAL_DEVICE,
};

// Set by LoadOnce, before any call that could fail.
decltype(cuGetErrorName)* error_name = nullptr;
decltype(cuGetErrorString)* error_string = nullptr;

absl::StatusCode CodeOf(CUresult result) {
  if (std::ranges::contains(kStickyErrors, result)) return absl::StatusCode::kAborted;
  if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) {
    return absl::StatusCode::kResourceExhausted;
  }
  return absl::StatusCode::kInternal;
}

absl::StatusOr<const CudaApi*> LoadOnce() {
  // A lazily loaded module stalls the whole context at its first launch, and streams that share one
  // of the default 8 queues wait for each other. An operator's own settings win.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0);

  KILN_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Load("libcuda.so.1"));
  KILN_RETURN_IF_ERROR(library.Find("cuGetErrorName", error_name));
  KILN_RETURN_IF_ERROR(library.Find("cuGetErrorString", error_string));
  static const CudaApi kApi = {.symbols = {.library = library}};
  KILN_RETURN_IF_ERROR(kApi.symbols.status);
  KILN_RETURN_IF_ERROR(kApi.init(0));
  return &kApi;
}

}  // namespace

absl::Status CudaStatus(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) return absl::OkStatus();
  const char* name = nullptr;
  const char* text = nullptr;
  if (error_name(result, &name) != CUDA_SUCCESS || error_string(result, &text) != CUDA_SUCCESS) {
    return Internal("{} gave error {}", call, static_cast<int>(result));
  }
  return {CodeOf(result), Format("{} ({} from {})", text, name, call)};
}

absl::StatusOr<const CudaApi*> CudaApi::Load() {
  static const absl::StatusOr<const CudaApi*> kLoaded = LoadOnce();
  return kLoaded;
}

}  // namespace kiln::backends
