#include "backends/profiler.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "base/environment.h"

namespace kiln::backends {

std::optional<Profiler> Profiler::Attached() {
  if (!EnvironmentValue("NVTX_INJECTION64_PATH").empty()) {
    nvtxInitialize(nullptr);
    return Profiler{nvtxRangePushA, nvtxRangePop};
  }
  // rocprofv3 --marker-trace preloads the library that has these.
  const Profiler roctx = {
      reinterpret_cast<int (*)(const char*)>(dlsym(RTLD_DEFAULT, "roctxRangePushA")),
      reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "roctxRangePop"))};
  if (roctx.push_range != nullptr && roctx.pop_range != nullptr) return roctx;
  return std::nullopt;
}

}  // namespace kiln::backends
