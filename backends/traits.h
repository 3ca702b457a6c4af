// What differs between back ends, for the code above them, which never compares their names.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/visibility.h"

namespace kiln::backends {

// What Driver::LoadKernel takes. The compiler has a toolchain for each.
enum class CodeFormat : uint8_t { kCubin, kAmdCodeObject, kSharedObject, kSpirv };

// All of this is known without loading a driver. The defaults are those of a discrete GPU.
struct Traits {
  // Such as "cuda". Kernels see it as the macro KILN_CUDA.
  std::string_view name;
  // Whether a daemon leaves it out unless it is named. Those of its adapters that are no GPUs then
  // come last in a client's choice.
  bool is_opt_in = false;
  // Where its adapters differ in the rest, the traits of those that have an architecture.
  const Traits& (*of_architecture)(std::string_view architecture) = nullptr;

  // The environment variables that decide which adapters a process sees, and in which order.
  std::span<const char* const> visibility_variables;
  // Applies them as the driver would. `devices` are all that a process with none of them sees.
  Devices (*visible_devices)(const Environment&, Devices devices) = nullptr;

  // Whether slabs are files of host memory, which any process can map without the driver.
  bool buffers_on_host = false;
  // DLPack's DLDeviceTypes for its memory. Device buffers have the first.
  std::span<const int32_t> dlpack_device_types;
  // Whether a new slab holds zeros. If not, it may hold what another session freed.
  bool zeroes_slabs = false;
  // Whether PinHostMemory takes time for each page.
  bool pins_host_memory = true;
  // Whether a copy from host to host must go by way of the device, since the driver would make it
  // in the calling thread.
  bool stages_host_copies = true;

  CodeFormat code_format = {};
  // The architecture that a user means by `text`, if that names one of this back end's.
  std::optional<std::string> (*parse_architecture)(std::string_view text) = nullptr;
  // Whether an adapter of the architecture `own` runs code that was compiled for `other`.
  bool (*runs_code_for)(std::string_view own, std::string_view other) =
      [](std::string_view own, std::string_view other) { return own == other; };
  // Whether a compiler that has made one kernel makes the next much sooner.
  bool warms_compiler = true;
  // Whether a variant of a kernel that does no more than it must repays its own compile.
  bool specializes_kernels = true;
  // Whether a wave's lanes run at once. If not, each wave operation switches between them.
  bool has_hardware_waves = true;
  // Whether kernels are native code in the worker, which they can crash, and whose files they can
  // open.
  bool runs_kernels_in_process = false;
  // Whether each loaded kernel keeps a descriptor open.
  bool kernels_hold_descriptors = false;
  // How long work may run before it counts as hung, unless the operator says otherwise.
  std::chrono::minutes watchdog{1};

  // What to tell someone who has none of its adapters, and someone who has no compiler for them.
  std::string_view driver_advice;
  std::string_view compiler_advice;
};

}  // namespace kiln::backends
