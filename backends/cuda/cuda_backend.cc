#include "backends/cuda/cuda_backend.h"

#include <array>
#include <filesystem>
#include <string>

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <dlfcn.h>

#include "backends/cuda/cuda_api.h"
#include "backends/gpu/gpu_driver.h"

namespace kiln::backends {
namespace {

absl::StatusOr<const CudaApi*> LoadForWorker() {
  // A lazily loaded module stalls the whole context at its first launch, and streams that share one
  // of the default 8 queues wait for each other. An operator's own settings win.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0);
  return CudaApi::Load();
}

// No call of the Driver API gives this, but its library's file is named after it.
std::string DriverVersion(const CudaApi& api) {
  void* symbol = nullptr;
  Dl_info library = {};
  if (!api.symbols.library.Find("cuInit", symbol).ok() || dladdr(symbol, &library) == 0) return "";
  const std::string file = std::filesystem::weakly_canonical(library.dli_fname).filename();
  return std::string(absl::StripPrefix(file, "libcuda.so."));
}

absl::StatusOr<AdapterInfo> Describe(const CudaApi& api, uint32_t ordinal) {
  CUdevice device = 0;
  KILN_RETURN_IF_ERROR(api.device_get(&device, static_cast<int>(ordinal)));
  absl::Status status;
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    status.Update(api.device_attribute(&value, which, device));
    return static_cast<uint32_t>(value);
  };

  std::array<char, 256> name = {};
  std::array<char, 32> pci_id = {};
  KILN_ASSIGN_OR_RETURN(const std::string uuid, api.Uuid(device));
  size_t memory_bytes = 0;
  int version = 0;
  status.Update(api.device_name(name.data(), name.size(), device));
  status.Update(api.device_pci_id(pci_id.data(), pci_id.size(), device));
  status.Update(api.device_memory(&memory_bytes, device));
  status.Update(api.driver_version(&version));
  AdapterInfo info = {
      .backend = "cuda",
      .ordinal = ordinal,
      .name = name.data(),
      .uuid = uuid,
      .pci_id = pci_id.data(),
      .memory_bytes = memory_bytes,
      .compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .integrated = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0,
      .wave_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .max_threads_per_group = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .texture_hardware = true,
      .architecture = Format("sm_{}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      .api_version = Format("{}.{}", version / 1000, version % 1000 / 10),
      .driver_version = DriverVersion(api),
  };
  if (!status.ok()) return status;
  return info;
}

absl::StatusOr<std::vector<AdapterInfo>> ListAdapters() {
  KILN_ASSIGN_OR_RETURN(const CudaApi* api, LoadForWorker());
  int count = 0;
  KILN_RETURN_IF_ERROR(api->device_count(&count));
  std::vector<AdapterInfo> adapters(count);
  for (uint32_t ordinal = 0; ordinal < adapters.size(); ++ordinal) {
    KILN_ASSIGN_OR_RETURN(adapters[ordinal], Describe(*api, ordinal));
  }
  return adapters;
}

absl::StatusOr<std::unique_ptr<Driver>> Open(uint32_t ordinal) {
  KILN_ASSIGN_OR_RETURN(const CudaApi* api, LoadForWorker());
  KILN_ASSIGN_OR_RETURN(AdapterInfo info, Describe(*api, ordinal));
  return GpuDriver<CudaApi>::Open(*api, std::move(info));
}

}  // namespace

Backend CudaBackend() { return {.name = "cuda", .list_adapters = ListAdapters, .open = Open}; }

}  // namespace kiln::backends
