#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/str_split.h>

#include "backends/gpu/architecture.h"
#include "backends/registry.h"

namespace kiln::backends {
namespace {

constexpr std::array kVariables = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                   "NVIDIA_VISIBLE_DEVICES"};
constexpr std::array kDlpackTypes = {2, 13};  // kDLCUDA and kDLCUDAManaged.

Devices VisibleDevices(const Environment& environment, Devices devices) {
  // A container holds only these. Indices there are its host's, which a daemon in it cannot know.
  if (const auto list = environment("NVIDIA_VISIBLE_DEVICES"); list && NamesUuid(*list)) {
    std::vector<std::optional<DeviceId>> contained;
    for (const std::string_view entry : absl::StrSplit(*list, ',')) {
      if (NamesUuid(entry)) contained.push_back(FindDevice(devices, entry));
    }
    std::erase_if(devices, [&](DeviceId each) {
      return !std::ranges::contains(contained, std::optional(each));
    });
  }
  if (environment("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") {
    std::ranges::stable_sort(devices, {}, &DeviceId::pci_id);
  }
  return FilterDevices(std::move(devices), environment("CUDA_VISIBLE_DEVICES"),
                       Repeat::kEmptiesList);
}

// A cubin runs on the later minor versions of its major one. The minor version is the last digit.
bool RunsCubinFor(std::string_view own, std::string_view other) {
  const auto major = [](std::string_view name) { return name.substr(0, name.size() - 1); };
  return major(own) == major(other) && other <= own;
}

}  // namespace

constexpr Traits kCudaTraits = {
    .name = "cuda",
    .visibility_variables = kVariables,
    .visible_devices = VisibleDevices,
    .dlpack_device_types = kDlpackTypes,
    .code_format = CodeFormat::kCubin,
    .parse_architecture = [](std::string_view text) { return ParseGpuArchitecture("sm_", text); },
    .runs_code_for = RunsCubinFor,
    .driver_advice =
        "For an NVIDIA GPU, install a driver for CUDA 12 or later, and see that nvidia-smi lists "
        "the GPU for the daemon's user, or in its container.",
    .compiler_advice =
        "Install NVRTC: `pip install nvidia-cuda-nvrtc` beside Kiln's wheel, or the CUDA "
        "toolkit's; or set KILN_NVRTC_LIBRARY for the daemon. A driver before 580, or a GPU before "
        "sm_75, needs nvidia-cuda-nvrtc-cu12.",
};

}  // namespace kiln::backends
