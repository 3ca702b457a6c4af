#include "backends/cpu/cpu_kernel.h"

#include <cstdint>
#include <cstring>

#include <dlfcn.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>

#include "backends/cpu/group_scheduler.h"
#include "backends/launch_abi.h"
#include "base/shared_memory.h"

namespace kiln::backends {

// A launch's vector of arguments is as aligned as the kernel needs.
static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);

absl::StatusOr<std::unique_ptr<CpuKernel>> CpuKernel::Load(std::string_view shared_object) {
  std::unique_ptr<CpuKernel> kernel(new CpuKernel);
  KILN_ASSIGN_OR_RETURN(kernel->file_, CreateSharedMemory("kiln-kernel", shared_object.size()));
  {
    KILN_ASSIGN_OR_RETURN(const Mapping bytes, Mapping::Of(kernel->file_));
    std::memcpy(bytes.data(), shared_object.data(), shared_object.size());
  }
  const std::string path = Format("/proc/self/fd/{}", kernel->file_.get());
  kernel->library_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (kernel->library_ == nullptr) return Internal("cannot load a CPU kernel: {}", dlerror());

  void* library = kernel->library_.get();
  kernel->function_ = reinterpret_cast<cpu_abi::Kernel*>(dlsym(library, kKernelSymbol));
  if (kernel->function_ == nullptr) return Internal("cannot load a CPU kernel: {}", dlerror());
  if (void* scheduler = dlsym(library, cpu_abi::kSchedulerSymbol)) {
    *static_cast<cpu_abi::Scheduler*>(scheduler) = FiberScheduler();
    kernel->threads_wait_ = true;
  }
  return kernel;
}

void CpuKernel::Run(const Launch& launch) const {
  const auto [x, y, z] = launch.groups;
  const auto run_groups = [&](const tbb::blocked_range<uint64_t>& range) {
    cpu_abi::Threads threads = {
        .arguments = launch.arguments.data(),
        .group_count = {x, y, z},
        .end = launch.group_size[0] * launch.group_size[1] * launch.group_size[2]};
    for (uint64_t i = range.begin(); i < range.end(); ++i) {
      threads.group[0] = i % x;
      threads.group[1] = i / x % y;
      threads.group[2] = i / x / y;
      if (threads_wait_) {
        RunGroupOnFibers(*function_, threads);
      } else {
        function_(threads);
      }
    }
  };
  tbb::parallel_for(tbb::blocked_range<uint64_t>(0, uint64_t{x} * y * z), run_groups);
}

void CpuKernel::Unload::operator()(void* library) const { dlclose(library); }

}  // namespace kiln::backends
