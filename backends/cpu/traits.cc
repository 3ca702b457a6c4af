#include <array>

#include "backends/registry.h"

namespace kiln::backends {
namespace {

constexpr std::array kDlpackTypes = {1};  // kDLCPU.

std::optional<std::string> ParseArchitecture(std::string_view text) {
  if (text != "cpu" && text != "x86_64") return std::nullopt;
  return "x86_64";
}

bool RunsCodeFor(std::string_view own, std::string_view other) {
  return other == own || (other == "x86-64-v3" && __builtin_cpu_supports("x86-64-v3"));
}

}  // namespace

constexpr Traits kCpuTraits = {
    .name = "cpu",
    .buffers_on_host = true,
    .dlpack_device_types = kDlpackTypes,
    .zeroes_slabs = true,
    .pins_host_memory = false,
    .stages_host_copies = false,
    .code_format = CodeFormat::kSharedObject,
    .parse_architecture = ParseArchitecture,
    .runs_code_for = RunsCodeFor,
    .warms_compiler = false,  // Each kernel waits for g++.
    .specializes_kernels = false,
    .has_hardware_waves = false,
    .runs_kernels_in_process = true,
    .kernels_hold_descriptors = true,
    .watchdog = std::chrono::minutes(10),  // Work that takes a GPU a second can take minutes.
    .driver_advice = "See the daemon's log.",
    .compiler_advice =
        "To run your own kernels on the CPU, install g++ 12 or later, or set CXX for the daemon.",
};

}  // namespace kiln::backends
