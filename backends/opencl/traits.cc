#include <array>

#include "backends/opencl/architecture.h"
#include "backends/registry.h"

namespace kiln::backends {
namespace {

constexpr std::array kDlpackTypes = {1};  // kDLCPU.

std::optional<std::string> ParseArchitecture(std::string_view text) {
  if (!FindSpirvArchitecture(text)) return std::nullopt;
  return std::string(text);
}

bool RunsCodeFor(std::string_view own, std::string_view other) {
  return other == own || (own == kSpirvGpu.name && other == kSpirvGpuWithoutDoubles.name);
}

const Traits& OfArchitecture(std::string_view architecture);

}  // namespace

constexpr Traits kOpenclTraits = {
    .name = "opencl",
    .is_opt_in = true,
    .of_architecture = OfArchitecture,
    .buffers_on_host = true,
    .dlpack_device_types = kDlpackTypes,
    .zeroes_slabs = true,
    .stages_host_copies = false,
    .code_format = CodeFormat::kSpirv,
    .parse_architecture = ParseArchitecture,
    .runs_code_for = RunsCodeFor,
    .warms_compiler = false,          // Each kernel waits for clang, and then for the driver.
    .specializes_kernels = false,     // The driver's own compile holds up every launch.
    .runs_kernels_in_process = true,  // A GPU's too can write all of the worker's slabs.
    .driver_advice =
        "For an Intel GPU, install Intel's compute runtime (intel-opencl-icd), and let the "
        "daemon's "
        "user open /dev/dri. For the CPU, install PoCL 7.1. Kiln's OpenCL has been run on CPU "
        "drivers; it is compiled for Intel GPUs, not yet run on them.",
    .compiler_advice =
        "To run your own kernels on OpenCL, or to render with a build that is no package, install "
        "clang-19 and llvm-spirv-19, as from "
        "conda-forge. Put them on the daemon's PATH, or set KILN_CLANG for it.",
};

namespace {

constexpr Traits kCpuDriverTraits = [] {
  Traits traits = kOpenclTraits;
  traits.pins_host_memory = false;
  traits.has_hardware_waves = false;
  traits.watchdog = std::chrono::minutes(10);
  return traits;
}();

const Traits& OfArchitecture(std::string_view architecture) {
  return architecture == kSpirvCpu.name ? kCpuDriverTraits : kOpenclTraits;
}

}  // namespace
}  // namespace kiln::backends
