#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "backends/opencl/opencl_api.h"
#include "backends/opencl/opencl_device.h"

namespace kiln::backends {

// A device's context, in which kernels take the host's own addresses. Thread-safe.
class OpenclContext {
 public:
  static absl::StatusOr<std::unique_ptr<OpenclContext>> Create(const OpenclDevice& device);

  // In order, and with times.
  absl::StatusOr<Owned<cl_command_queue>> CreateQueue() const;

  // Has the driver compile SPIR-V, which takes seconds. The kernel holds its program.
  absl::StatusOr<Owned<cl_kernel>> Build(std::string_view spirv) const;

  // Lets the device use whole pages at their own address. Unpinning may wait for kernels.
  absl::Status Pin(std::span<std::byte> pages) const;
  void Unpin(std::span<std::byte> pages) const;

 private:
  OpenclContext(OpenclDevice device, Owned<cl_context> context)
      : device_(std::move(device)), context_(std::move(context)) {}

  const OpenclDevice device_;
  const Owned<cl_context> context_;
  // Null where kernels can use any address.
  clHostMemAllocINTEL_fn allocate_ = nullptr;
  clMemBlockingFreeINTEL_fn free_ = nullptr;
};

}  // namespace kiln::backends
