#include "backends/opencl/opencl_device.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "backends/host/host_driver.h"
#include "backends/opencl/architecture.h"
#include "backends/registry.h"
#include "base/environment.h"
#include "base/host_memory.h"

namespace kiln::backends {
namespace {

constexpr uint32_t kWaveLanes = 32;
constexpr uint64_t kMaxGroupThreads = 1024;

// What a driver does not know comes back empty, or as 0.
template <typename Element>
std::vector<Element> ListOf(auto* get, auto object, cl_uint property) {
  size_t size_bytes = 0;
  if (get(object, property, 0, nullptr, &size_bytes) != CL_SUCCESS) return {};
  std::vector<Element> list(size_bytes / sizeof(Element));
  if (get(object, property, list.size() * sizeof(Element), list.data(), nullptr) != CL_SUCCESS) {
    list.clear();
  }
  return list;
}

std::string TextOf(auto* get, auto object, cl_uint property) {
  const std::vector<char> text = ListOf<char>(get, object, property);
  return std::string(
      absl::StripAsciiWhitespace(std::string_view(text.begin(), std::ranges::find(text, '\0'))));
}

template <typename Value>
Value ValueOf(cl_device_id device, cl_device_info property) {
  const std::vector<Value> list = ListOf<Value>(Opencl().clGetDeviceInfo, device, property);
  return list.empty() ? Value() : list.front();
}

std::string UuidOf(cl_device_id device) {
  const std::vector<char> bytes =
      ListOf<char>(Opencl().clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
  if (bytes.size() != CL_UUID_SIZE_KHR) return "";
  std::string digits = absl::BytesToHexString({bytes.data(), bytes.size()});
  for (const size_t dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  return digits;
}

DeviceFacts FactsOf(cl_platform_id platform, cl_device_id id) {
  const auto text = [&](cl_device_info property) {
    return TextOf(Opencl().clGetDeviceInfo, id, property);
  };
  const auto has = [&](cl_device_info property, cl_bitfield bits) {
    return (ValueOf<cl_bitfield>(id, property) & bits) == bits;
  };
  DeviceFacts facts = {
      .name = text(CL_DEVICE_NAME),
      .platform_name = TextOf(Opencl().clGetPlatformInfo, platform, CL_PLATFORM_NAME),
      .api_version = text(CL_DEVICE_VERSION),
      .driver_version = text(CL_DRIVER_VERSION),
      .is_cpu = has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU),
      .is_integrated = ValueOf<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .compute_units = ValueOf<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS),
      .max_group_threads = ValueOf<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
      .extensions = absl::StrSplit(text(CL_DEVICE_EXTENSIONS), ' ', absl::SkipEmpty()),
      .languages = absl::StrSplit(text(CL_DEVICE_IL_VERSION), ' ', absl::SkipEmpty()),
      .sub_group_sizes =
          ListOf<size_t>(Opencl().clGetDeviceInfo, id, CL_DEVICE_SUB_GROUP_SIZES_INTEL),
      .has_64_bit_addresses = ValueOf<cl_uint>(id, CL_DEVICE_ADDRESS_BITS) == 64,
      .has_generic_addresses = ValueOf<cl_bool>(id, CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT) != 0,
      .has_doubles = ValueOf<cl_bitfield>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .rounds_division = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
      .shares_all_memory = has(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM),
      .has_unified_host_memory =
          has(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
              CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL),
  };
  // It ends with the driver's own words, which can be many.
  facts.api_version.resize(std::min(facts.api_version.size(), std::size("OpenCL 3.0") - 1));
  if (facts.extensions.contains("cl_khr_device_uuid")) facts.uuid = UuidOf(id);
  if (facts.extensions.contains("cl_khr_pci_bus_info")) {
    const auto pci = ValueOf<cl_device_pci_bus_info_khr>(id, CL_DEVICE_PCI_BUS_INFO_KHR);
    facts.pci_id = Format("{:04X}:{:02X}:{:02X}.{:X}", pci.pci_domain, pci.pci_bus, pci.pci_device,
                          pci.pci_function);
  }
  return facts;
}

// For testing the GPUs' code without one.
bool PassesForGpu(const DeviceFacts& facts) {
  return !facts.is_cpu || !EnvironmentValue("KILN_OPENCL_SUB_GROUPS").empty();
}

}  // namespace

absl::StatusOr<std::vector<OpenclDevice>> FindOpenclDevices() {
  KILN_RETURN_IF_ERROR(LoadOpencl());
  cl_uint count = 0;
  if (Opencl().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    return FailedPrecondition(
        "OpenCL's loader found no driver; install one, or set OCL_ICD_VENDORS to the folder of its "
        ".icd file");
  }
  std::vector<cl_platform_id> platforms(count);
  KILN_RETURN_IF_ERROR(KILN_OPENCL(clGetPlatformIDs, count, platforms.data(), nullptr));
  std::vector<OpenclDevice> devices;
  for (cl_platform_id platform : platforms) {
    if (Opencl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) {
      continue;
    }
    std::vector<cl_device_id> ids(count);
    KILN_RETURN_IF_ERROR(
        KILN_OPENCL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr));
    for (cl_device_id id : ids) devices.emplace_back(platform, id, FactsOf(platform, id));
  }
  std::ranges::stable_partition(devices, [](const auto& device) { return !device.facts.is_cpu; });
  return devices;
}

std::vector<std::string> LacksOf(const DeviceFacts& facts) {
  std::vector<std::string> lacks;
  const auto need = [&](bool has, const char* what) {
    if (!has) lacks.emplace_back(what);
  };
  need(facts.languages.contains("SPIR-V_1.3"), "SPIR-V 1.3");
  need(facts.has_64_bit_addresses, "64-bit addresses");
  need(facts.has_generic_addresses, "generic addresses");
  need(facts.shares_all_memory || facts.has_unified_host_memory,
       "system SVM or Intel's unified host memory");
  need(facts.extensions.contains("cl_khr_int64_base_atomics") &&
           facts.extensions.contains("cl_khr_int64_extended_atomics"),
       "64-bit atomics");
  if (PassesForGpu(facts)) {
    need(std::ranges::contains(facts.sub_group_sizes, kWaveLanes) &&
             facts.extensions.contains("cl_khr_subgroup_ballot") &&
             facts.extensions.contains("cl_khr_subgroup_shuffle"),
         "sub-groups of 32 with ballots and shuffles");
  } else {
    need(facts.has_doubles, "doubles");
  }
  return lacks;
}

AdapterInfo DescribeOpenclDevice(const DeviceFacts& facts, uint32_t ordinal, uint32_t twins) {
  const SpirvArchitecture architecture = !PassesForGpu(facts) ? kSpirvCpu
                                         : facts.has_doubles  ? kSpirvGpu
                                                              : kSpirvGpuWithoutDoubles;
  const std::string name = Format("{} ({})", facts.name, facts.platform_name);
  // Two drivers may give one processor the same UUID.
  const std::string uuid = facts.is_cpu || facts.uuid.empty()
                               ? UuidOnThisMachine(Format("{} {}", name, twins))
                               : facts.uuid;
  AdapterInfo info = {.traits = &kOpenclTraits.of_architecture(architecture.name),
                      .backend = std::string(kOpenclTraits.name),
                      .ordinal = ordinal,
                      .name = name,
                      .uuid = (facts.is_cpu ? "CPU-" : "GPU-") + uuid,
                      .pci_id = facts.is_cpu ? "" : facts.pci_id,
                      .memory_bytes = HostMemoryBytes(),  // Even a discrete GPU works from there.
                      .compute_units = facts.compute_units,
                      .integrated = facts.is_cpu || facts.is_integrated,
                      .wave_size = kWaveLanes,
                      .max_threads_per_group = static_cast<uint32_t>(
                          std::min(facts.max_group_threads, kMaxGroupThreads)),
                      .architecture = std::string(architecture.name),
                      .api_version = facts.api_version,
                      .driver_version = facts.driver_version,
                      .is_gpu = !facts.is_cpu};
  if (!architecture.has_doubles) info.missing_features.emplace_back("double");
  // Each of its cores runs one group to its end.
  if (facts.is_cpu) info.missing_features.emplace_back("concurrent_groups");
  if (facts.is_cpu && !architecture.is_cpu) info.missing_features.emplace_back("concurrent_waves");
  return info;
}

}  // namespace kiln::backends
