#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "backends/driver.h"
#include "backends/gpu/gpu_driver.h"

namespace kiln::backends {

// The Backend of a vendor's table of calls.
template <typename Api>
class GpuBackend {
 public:
  static Backend Get() { return {.name = Api::kBackend, .list_adapters = List, .open = Open}; }

 private:
  static absl::StatusOr<const Api*> Load() {
    // An operator's own settings win.
    for (const auto& [name, value] : Api::kWorkerEnvironment) setenv(name, value, /*replace=*/0);
    return Api::Load();
  }

  static absl::StatusOr<AdapterInfo> Describe(const Api& api, uint32_t ordinal) {
    typename Api::Device device = {};
    KILN_RETURN_IF_ERROR(api.device_get(&device, static_cast<int>(ordinal)));
    absl::Status status;
    const auto attribute = [&](auto which) {
      int value = 0;
      status.Update(api.device_attribute(&value, which, device));
      return static_cast<uint32_t>(value);
    };

    std::array<char, 256> name = {};
    std::array<char, 32> pci_id = {};
    size_t memory_bytes = 0;
    status.Update(api.device_name(name.data(), name.size(), device));
    status.Update(api.device_pci_id(pci_id.data(), pci_id.size(), device));
    status.Update(api.device_memory(&memory_bytes, device));
    AdapterInfo info = {.backend = std::string(Api::kBackend),
                        .ordinal = ordinal,
                        .name = name.data(),
                        .pci_id = pci_id.data(),
                        .memory_bytes = memory_bytes,
                        .compute_units = attribute(Api::kComputeUnits),
                        .integrated = attribute(Api::kIntegrated) != 0,
                        .wave_size = attribute(Api::kWaveSize),
                        .max_threads_per_group = attribute(Api::kMaxThreadsPerGroup)};
    KILN_RETURN_IF_ERROR(status);
    KILN_ASSIGN_OR_RETURN(info.uuid, api.Uuid(device));
    KILN_ASSIGN_OR_RETURN(info.architecture, api.Architecture(device));
    KILN_ASSIGN_OR_RETURN(info.api_version, api.ApiVersion());
    info.driver_version = api.DriverVersion();
    info.texture_hardware = Api::HasTextureHardware(info.architecture);
    return info;
  }

  static absl::StatusOr<std::vector<AdapterInfo>> List() {
    KILN_ASSIGN_OR_RETURN(const Api* api, Load());
    int count = 0;
    KILN_RETURN_IF_ERROR(api->device_count(&count));
    std::vector<AdapterInfo> adapters(count);
    for (uint32_t ordinal = 0; ordinal < adapters.size(); ++ordinal) {
      KILN_ASSIGN_OR_RETURN(adapters[ordinal], Describe(*api, ordinal));
    }
    return adapters;
  }

  static absl::StatusOr<std::unique_ptr<Driver>> Open(uint32_t ordinal) {
    KILN_ASSIGN_OR_RETURN(const Api* api, Load());
    KILN_ASSIGN_OR_RETURN(AdapterInfo info, Describe(*api, ordinal));
    return GpuDriver<Api>::Open(*api, std::move(info));
  }
};

}  // namespace kiln::backends
