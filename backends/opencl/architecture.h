#pragma once

#include <optional>
#include <string_view>

namespace kiln::backends {

// A kind of OpenCL device, for which SPIR-V is made in its own way.
struct SpirvArchitecture {
  std::string_view name;
  // Whether a group's threads run in turn on one core, and Kiln makes their waves. If not, they run
  // at once, and a wave is a sub-group.
  bool is_cpu = false;
  bool has_doubles = true;
};

inline constexpr SpirvArchitecture kSpirvGpu = {.name = "spirv64"};
inline constexpr SpirvArchitecture kSpirvGpuWithoutDoubles = {.name = "spirv64-nofp64",
                                                              .has_doubles = false};
inline constexpr SpirvArchitecture kSpirvCpu = {.name = "spirv64-cpu", .is_cpu = true};

constexpr std::optional<SpirvArchitecture> FindSpirvArchitecture(std::string_view name) {
  for (const SpirvArchitecture& each : {kSpirvGpu, kSpirvGpuWithoutDoubles, kSpirvCpu}) {
    if (each.name == name) return each;
  }
  return std::nullopt;
}

}  // namespace kiln::backends
