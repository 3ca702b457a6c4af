#include "client/python/native/loaded_cuda.h"

#include <utility>

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

namespace kiln::python {
namespace {

// How many libraries this process has ever loaded.
uint64_t CountLoads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = library->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

struct Driver {
  decltype(&cuCtxGetCurrent) current_context = nullptr;
  decltype(&cuPointerGetAttribute) pointer_attribute = nullptr;
};

// Its functions are null until it has been loaded.
const Driver& LoadedDriver() {
  static Driver driver;
  static uint64_t loads = 0;
  if (driver.current_context != nullptr) return driver;
  // Looking in vain searches the disk, so look only when something new has been loaded.
  if (const uint64_t now = CountLoads(); std::exchange(loads, now) == now) return driver;
  if (void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    driver = {reinterpret_cast<decltype(&cuCtxGetCurrent)>(dlsym(library, "cuCtxGetCurrent")),
              reinterpret_cast<decltype(&cuPointerGetAttribute)>(
                  dlsym(library, "cuPointerGetAttribute"))};
  }
  return driver;
}

}  // namespace

bool ThreadHasCudaContext() {
  const auto get = LoadedDriver().current_context;
  CUcontext context = nullptr;
  return get != nullptr && get(&context) == CUDA_SUCCESS && context != nullptr;
}

std::optional<int> CudaDeviceOf(uintptr_t address) {
  const auto get = LoadedDriver().pointer_attribute;
  int ordinal = 0;
  if (get == nullptr ||
      get(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return ordinal;
}

}  // namespace kiln::python
