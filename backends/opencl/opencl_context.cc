#include "backends/opencl/opencl_context.h"

#include <string>

#include "backends/launch_abi.h"

namespace kiln::backends {
namespace {

// CL_MEM_ALLOC_USE_HOST_PTR_INTEL, which only the private headers of Intel's compute runtime have.
constexpr cl_mem_properties_intel kUseHostPointer = 0x1000F;
constexpr size_t kMaxLogBytes = 2000;

std::string BuildLog(cl_program program, cl_device_id device) {
  size_t size_bytes = 0;
  Opencl().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size_bytes);
  std::string log(size_bytes, '\0');
  Opencl().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, log.size(), log.data(),
                                 nullptr);
  std::erase_if(log, [](char c) { return c <= 0; });  // A message must be valid UTF-8.
  return log.substr(0, kMaxLogBytes);
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpenclContext>> OpenclContext::Create(const OpenclDevice& device) {
  KILN_ASSIGN_OR_RETURN(Owned<cl_context> handle, KILN_OPENCL_CREATE(clCreateContext, nullptr, 1,
                                                                     &device.id, nullptr, nullptr));
  std::unique_ptr<OpenclContext> context(new OpenclContext(device, std::move(handle)));
  if (device.facts.shares_all_memory) return context;
  const auto find = [&]<typename Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(
        Opencl().clGetExtensionFunctionAddressForPlatform(device.platform, name));
    return function != nullptr ? absl::OkStatus()
                               : FailedPrecondition("the OpenCL driver has no {}", name);
  };
  KILN_RETURN_IF_ERROR(find("clHostMemAllocINTEL", context->allocate_));
  KILN_RETURN_IF_ERROR(find("clMemBlockingFreeINTEL", context->free_));
  return context;
}

absl::StatusOr<Owned<cl_command_queue>> OpenclContext::CreateQueue() const {
  const std::array<cl_queue_properties, 3> properties = {CL_QUEUE_PROPERTIES,
                                                         CL_QUEUE_PROFILING_ENABLE, 0};
  return KILN_OPENCL_CREATE(clCreateCommandQueueWithProperties, context_.get(), device_.id,
                            properties.data());
}

absl::StatusOr<Owned<cl_kernel>> OpenclContext::Build(std::string_view spirv) const {
  KILN_ASSIGN_OR_RETURN(
      const Owned<cl_program> program,
      KILN_OPENCL_CREATE(clCreateProgramWithIL, context_.get(), spirv.data(), spirv.size()));
  // Without the version, Intel's CPU driver cannot link atomics on generic addresses.
  std::string options = "-cl-std=CL3.0";
  if (device_.facts.rounds_division) options += " -cl-fp32-correctly-rounded-divide-sqrt";
  if (const absl::Status built = KILN_OPENCL(clBuildProgram, program.get(), 1, &device_.id,
                                             options.c_str(), nullptr, nullptr);
      !built.ok()) {
    return absl::Status(built.code(),
                        Format("{}: {}", built.message(), BuildLog(program.get(), device_.id)));
  }
  // PoCL makes machine code only when it is asked for. At the first launch, that would count as the
  // kernel's time, and a failure would lose the stream.
  size_t binary_bytes = 0;
  KILN_RETURN_IF_ERROR(KILN_OPENCL(clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES,
                                   sizeof binary_bytes, &binary_bytes, nullptr));
  KILN_ASSIGN_OR_RETURN(Owned<cl_kernel> kernel,
                        KILN_OPENCL_CREATE(clCreateKernel, program.get(), kKernelSymbol));
  if (allocate_ != nullptr) {
    // The driver cannot see the addresses in a block of arguments.
    const cl_bool yes = CL_TRUE;
    KILN_RETURN_IF_ERROR(KILN_OPENCL(clSetKernelExecInfo, kernel.get(),
                                     CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, sizeof yes,
                                     &yes));
  }
  return kernel;
}

absl::Status OpenclContext::Pin(std::span<std::byte> pages) const {
  if (allocate_ == nullptr) return absl::OkStatus();
  const std::array<cl_mem_properties_intel, 3> properties = {
      kUseHostPointer, reinterpret_cast<uintptr_t>(pages.data()), 0};
  cl_int code = CL_SUCCESS;
  void* pinned = allocate_(context_.get(), properties.data(), pages.size(), 0, &code);
  KILN_RETURN_IF_ERROR(OpenclStatus("clHostMemAllocINTEL", code));
  if (pinned == pages.data()) return absl::OkStatus();
  free_(context_.get(), pinned);
  return FailedPrecondition("the OpenCL driver cannot use host memory at its own address");
}

void OpenclContext::Unpin(std::span<std::byte> pages) const {
  if (free_ != nullptr) free_(context_.get(), pages.data());
}

}  // namespace kiln::backends
