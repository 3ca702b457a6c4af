#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <string_view>

#include "backends/driver.h"
#include "backends/launch_abi.h"

namespace kiln::backends {

// A loaded module and its one function. A KernelId is its address.
template <typename Api>
class GpuKernel {
 public:
  static absl::StatusOr<std::unique_ptr<GpuKernel>> Load(const Api& api, std::string_view code) {
    typename Api::Module module = {};
    KILN_RETURN_IF_ERROR(api.module_load(&module, code.data()));
    std::unique_ptr<GpuKernel> kernel(new GpuKernel(api, module));
    KILN_RETURN_IF_ERROR(api.module_function(&kernel->function_, module, kKernelSymbol));
    return kernel;
  }

  GpuKernel(const GpuKernel&) = delete;
  GpuKernel& operator=(const GpuKernel&) = delete;
  ~GpuKernel() { api_.module_unload(module_).IgnoreError(); }

  // Returns `call(function, arguments)`, with those of `launch` in the form that the vendor takes.
  static absl::Status WithArguments(const Launch& launch, const auto& call) {
    size_t size_bytes = launch.arguments.size();
    auto extra = Api::ArgumentBuffer(const_cast<std::byte*>(launch.arguments.data()), &size_bytes);
    return call(std::bit_cast<const GpuKernel*>(launch.kernel)->function_, extra.data());
  }

 private:
  GpuKernel(const Api& api, Api::Module module) : api_(api), module_(module) {}

  const Api& api_;
  Api::Module module_;
  Api::Function function_ = {};
};

}  // namespace kiln::backends
