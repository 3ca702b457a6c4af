// Devices that no test machine has, as their drivers describe them.

#include "backends/opencl/opencl_device.h"

#include <catch2/catch_test_macros.hpp>

namespace kiln::backends {
namespace {

using Names = std::vector<std::string>;

DeviceFacts ArcGpu() {
  return {.name = "Arc A770",
          .platform_name = "Intel",
          .uuid = "8680a056-0800-0000-0300-000000000000",
          .pci_id = "0000:03:00.0",
          .max_group_threads = 1024,
          .extensions = {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics",
                         "cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle"},
          .languages = {"SPIR-V_1.2", "SPIR-V_1.3"},
          .sub_group_sizes = {8, 16, 32},
          .has_64_bit_addresses = true,
          .has_generic_addresses = true,
          .has_unified_host_memory = true};
}

TEST_CASE("a GPU without doubles is an adapter that says so") {
  CHECK(LacksOf(ArcGpu()).empty());
  const AdapterInfo info = DescribeOpenclDevice(ArcGpu(), 0, 0);
  CHECK(info.architecture == "spirv64-nofp64");
  CHECK(info.missing_features == Names{"double"});
  CHECK(info.uuid == "GPU-8680a056-0800-0000-0300-000000000000");
  CHECK(info.is_gpu);
  CHECK(info.traits->has_hardware_waves);
  CHECK(info.traits->buffers_on_host);
}

TEST_CASE("all that a device lacks is named") {
  DeviceFacts facts = ArcGpu();
  facts.languages = {};
  facts.has_unified_host_memory = false;
  facts.sub_group_sizes = {64};
  CHECK(LacksOf(facts) == Names{"SPIR-V 1.3", "system SVM or Intel's unified host memory",
                                "sub-groups of 32 with ballots and shuffles"});
}

TEST_CASE("a CPU driver needs no sub-groups, and two on one processor have their own UUIDs") {
  DeviceFacts facts = ArcGpu();
  facts.is_cpu = facts.has_doubles = facts.shares_all_memory = true;
  facts.sub_group_sizes = {};
  CHECK(LacksOf(facts).empty());
  const AdapterInfo first = DescribeOpenclDevice(facts, 0, 0);
  CHECK(first.architecture == "spirv64-cpu");
  CHECK(first.missing_features == Names{"concurrent_groups"});
  CHECK_FALSE(first.is_gpu);
  CHECK_FALSE(first.traits->has_hardware_waves);
  facts.platform_name = "PoCL";
  CHECK(DescribeOpenclDevice(facts, 1, 0).uuid != first.uuid);
}

}  // namespace
}  // namespace kiln::backends
