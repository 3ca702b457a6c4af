#include "backends/hip/hip_api.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <dlfcn.h>

namespace kiln::backends {
namespace {

// After these, only a new process can use the device. Most faults abort the process instead.
constexpr std::array kStickyErrors = {
    hipErrorECCNotCorrectable, hipErrorIllegalAddress, hipErrorLaunchTimeOut, hipErrorAssert,
    hipErrorLaunchFailure,
};

// Calls give these while the process captures a graph.
constexpr std::array kCaptureErrors = {
    hipErrorStreamCaptureUnsupported,
    hipErrorStreamCaptureInvalidated,
    hipErrorStreamCaptureImplicit,
};

// A version is major * kMajor + minor * kMinor + patch.
constexpr int kMajor = 10'000'000;
constexpr int kMinor = 100'000;

std::string ReleaseOf(int version) {
  return Format("{}.{}", version / kMajor, version % kMajor / kMinor);
}

// Set by LoadOnce, before any call that could fail.
decltype(hipGetErrorName)* error_name = nullptr;
decltype(hipGetErrorString)* error_string = nullptr;

absl::StatusCode CodeOf(hipError_t result) {
  if (std::ranges::contains(kStickyErrors, result)) return absl::StatusCode::kAborted;
  if (result == hipErrorOutOfMemory || result == hipErrorLaunchOutOfResources) {
    return absl::StatusCode::kResourceExhausted;
  }
  if (result == hipErrorNotReady) return absl::StatusCode::kUnavailable;
  if (result == hipErrorNotSupported) return absl::StatusCode::kUnimplemented;
  return absl::StatusCode::kInternal;
}

absl::StatusOr<SharedLibrary> LoadLibrary() {
  if (const char* path = std::getenv("KILN_HIP_LIBRARY"); path != nullptr && *path != '\0') {
    return SharedLibrary::Load(path);
  }
  constexpr const char* kRocm7 = "libamdhip64.so.7";
  constexpr const char* kRocm6 = "libamdhip64.so.6";
  // A client must share the runtime that its framework brought, even if a newer one is installed.
  if (dlopen(kRocm6, RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
    if (absl::StatusOr<SharedLibrary> newer = SharedLibrary::Load(kRocm7); newer.ok()) return newer;
  }
  return SharedLibrary::Load(kRocm6);
}

absl::StatusOr<const HipApi*> LoadOnce() {
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library, LoadLibrary());
  KILN_RETURN_IF_ERROR(library.Find("hipGetErrorName", error_name));
  KILN_RETURN_IF_ERROR(library.Find("hipGetErrorString", error_string));
  static const HipApi kApi = {.symbols = {.library = library}};
  KILN_RETURN_IF_ERROR(kApi.symbols.status);
  KILN_RETURN_IF_ERROR(kApi.init(0));
  return &kApi;
}

}  // namespace

absl::Status HipStatus(const char* call, hipError_t result) {
  if (result == hipSuccess) return absl::OkStatus();
  if (std::ranges::contains(kCaptureErrors, result)) {
    return FailedPrecondition("{} is not allowed during a HIP graph capture", call);
  }
  return {CodeOf(result),
          Format("{} ({} from {})", error_string(result), error_name(result), call)};
}

absl::StatusOr<const HipApi*> HipApi::Load() {
  static const absl::StatusOr<const HipApi*> kLoaded = LoadOnce();
  return kLoaded;
}

// As rocminfo prints it. A GPU with no serial number says "XX", so its place on the bus stands in.
absl::StatusOr<std::string> HipApi::Uuid(Device device) const {
  hipUUID uuid = {};
  KILN_RETURN_IF_ERROR(device_uuid(&uuid, device));
  const std::string_view digits(uuid.bytes, strnlen(uuid.bytes, sizeof uuid.bytes));
  if (digits.size() == sizeof uuid.bytes) return Format("GPU-{}", digits);
  std::array<char, 32> pci_id = {};
  KILN_RETURN_IF_ERROR(device_pci_id(pci_id.data(), pci_id.size(), device));
  return Format("GPU-{}", std::string_view(pci_id.data()));
}

// Without the feature flags of "gfx90a:sramecc+:xnack-". Code compiled so runs with any of them.
absl::StatusOr<std::string> HipApi::Architecture(Device device) const {
  hipDeviceProp_tR0600 properties = {};
  KILN_RETURN_IF_ERROR(device_properties(&properties, device));
  const std::string_view name = properties.gcnArchName;
  return std::string(name.substr(0, name.find(':')));
}

absl::StatusOr<std::string> HipApi::ApiVersion() const {
  int version = 0;
  KILN_RETURN_IF_ERROR(runtime_version(&version));
  return ReleaseOf(version);
}

std::string HipApi::DriverVersion() const {
  int version = 0;
  if (!driver_version(&version).ok()) return "";
  return Format("{}.{}", ReleaseOf(version), version % kMinor);
}

absl::StatusOr<bool> HipApi::HasTextureHardware(Device device) const {
  int has_images = 0;
  KILN_RETURN_IF_ERROR(device_attribute(&has_images, hipDeviceAttributeImageSupport, device));
  return has_images != 0;
}

// Every slab is mapped by importing it. hipMemRelease frees what it finds in a table, from which
// the import used to remove the memory (ROCm/clr#193). Some versions freed none (ROCm/hip#3781).
absl::Status HipApi::CheckVersion() const {
  int version = 0;
  KILN_RETURN_IF_ERROR(runtime_version(&version));
  if (version >= 7 * kMajor + kMinor) return absl::OkStatus();
  return FailedPrecondition(
      "ROCm {} never frees memory that processes have shared, so every buffer would leak: Kiln "
      "needs ROCm 7.1 or later",
      ReleaseOf(version));
}

}  // namespace kiln::backends
