#include "backends/cuda/cuda_api.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <dlfcn.h>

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

// Calls give these while the process captures a graph.
constexpr std::array kCaptureErrors = {
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
};

// Set by LoadOnce, before any call that could fail.
decltype(cuGetErrorName)* error_name = nullptr;
decltype(cuGetErrorString)* error_string = nullptr;

absl::StatusCode CodeOf(CUresult result) {
  if (std::ranges::contains(kStickyErrors, result)) return absl::StatusCode::kAborted;
  if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) {
    return absl::StatusCode::kResourceExhausted;
  }
  if (result == CUDA_ERROR_NOT_READY) return absl::StatusCode::kUnavailable;
  if (result == CUDA_ERROR_NOT_SUPPORTED) return absl::StatusCode::kUnimplemented;
  return absl::StatusCode::kInternal;
}

absl::StatusOr<const CudaApi*> LoadOnce() {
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
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  if (std::ranges::contains(kCaptureErrors, result)) {
    return FailedPrecondition("{} is not allowed during a CUDA graph capture", call);
  }
  const char* name = nullptr;
  const char* text = nullptr;
  if (error_name(result, &name) != CUDA_SUCCESS || error_string(result, &text) != CUDA_SUCCESS) {
    return Internal("{} gave error {}", call, static_cast<int>(result));
  }
  return {CodeOf(result), Format("{} ({} from {})", text, name, call)};
}

// As nvidia-smi prints it.
absl::StatusOr<std::string> CudaApi::Uuid(Device device) const {
  CUuuid uuid = {};
  KILN_RETURN_IF_ERROR(device_uuid(&uuid, device));
  std::string text = absl::BytesToHexString(std::string_view(uuid.bytes, sizeof uuid.bytes));
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

absl::StatusOr<std::string> CudaApi::Architecture(Device device) const {
  int major = 0;
  int minor = 0;
  KILN_RETURN_IF_ERROR(
      device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  KILN_RETURN_IF_ERROR(
      device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  return Format("sm_{}{}", major, minor);
}

absl::StatusOr<std::string> CudaApi::ApiVersion() const {
  int version = 0;
  KILN_RETURN_IF_ERROR(driver_version(&version));
  return Format("{}.{}", version / 1000, version % 1000 / 10);
}

// No call of the Driver API gives this, but its library's file is named after it.
std::string CudaApi::DriverVersion() const {
  void* symbol = nullptr;
  Dl_info library = {};
  if (!symbols.library.Find("cuInit", symbol).ok() || dladdr(symbol, &library) == 0) return "";
  const std::string file = std::filesystem::weakly_canonical(library.dli_fname).filename();
  return std::string(absl::StripPrefix(file, "libcuda.so."));
}

absl::StatusOr<const CudaApi*> CudaApi::Load() {
  static const absl::StatusOr<const CudaApi*> kLoaded = LoadOnce();
  return kLoaded;
}

}  // namespace kiln::backends
