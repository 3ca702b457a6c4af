// OpenCL's devices, and what Kiln needs of one.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "backends/driver.h"
#include "backends/opencl/opencl_api.h"

namespace kiln::backends {

// What a device's driver says of it.
struct DeviceFacts {
  std::string name;
  std::string platform_name;
  std::string api_version;
  std::string driver_version;
  std::string uuid;    // Without a prefix. Empty if it has none.
  std::string pci_id;  // Empty if it has none.
  bool is_cpu = false;
  bool is_integrated = false;
  uint32_t compute_units = 0;
  uint64_t max_group_threads = 0;

  std::set<std::string> extensions;
  std::set<std::string> languages;  // Such as "SPIR-V_1.3".
  std::vector<size_t> sub_group_sizes;
  bool has_64_bit_addresses = false;
  bool has_generic_addresses = false;
  bool has_doubles = false;
  bool rounds_division = false;  // Correctly, if it is asked to.
  // Whether kernels can use any address of the process.
  bool shares_all_memory = false;
  // Whether they can use Intel's unified host memory, with atomics.
  bool has_unified_host_memory = false;
};

struct OpenclDevice {
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  DeviceFacts facts;
};

// Those of every driver that the loader finds, fit for Kiln or not. This starts the drivers.
absl::StatusOr<std::vector<OpenclDevice>> FindOpenclDevices();

// What Kiln needs and the device lacks.
std::vector<std::string> LacksOf(const DeviceFacts& facts);

// `twins` counts the earlier devices of the same name.
AdapterInfo DescribeOpenclDevice(const DeviceFacts& facts, uint32_t ordinal, uint32_t twins);

}  // namespace kiln::backends
