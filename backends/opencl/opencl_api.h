// OpenCL's loader, which is opened at run time.

#pragma once

#define CL_TARGET_OPENCL_VERSION 300

#include <memory>
#include <string_view>
#include <type_traits>

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "base/status.h"

namespace kiln::backends {

#define KILN_OPENCL_CALLS(X)                  \
  X(clBuildProgram)                           \
  X(clCreateCommandQueueWithProperties)       \
  X(clCreateContext)                          \
  X(clCreateKernel)                           \
  X(clCreateProgramWithIL)                    \
  X(clEnqueueMarkerWithWaitList)              \
  X(clEnqueueNDRangeKernel)                   \
  X(clEnqueueSVMMemcpy)                       \
  X(clFinish)                                 \
  X(clFlush)                                  \
  X(clGetDeviceIDs)                           \
  X(clGetDeviceInfo)                          \
  X(clGetEventInfo)                           \
  X(clGetEventProfilingInfo)                  \
  X(clGetExtensionFunctionAddressForPlatform) \
  X(clGetPlatformIDs)                         \
  X(clGetPlatformInfo)                        \
  X(clGetProgramBuildInfo)                    \
  X(clGetProgramInfo)                         \
  X(clReleaseCommandQueue)                    \
  X(clReleaseContext)                         \
  X(clReleaseEvent)                           \
  X(clReleaseKernel)                          \
  X(clReleaseProgram)                         \
  X(clSetKernelArgSVMPointer)                 \
  X(clSetKernelExecInfo)                      \
  X(clWaitForEvents)

struct OpenclApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared.
#define KILN_DECLARE(call) decltype(&::call) call = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): the names are OpenCL's.
  KILN_OPENCL_CALLS(KILN_DECLARE)
#undef KILN_DECLARE
};

// Opens $KILN_OPENCL_LIBRARY, or else libOpenCL.so.1, once. That starts no driver. Thread-safe.
absl::Status LoadOpencl();

// Only once LoadOpencl has succeeded.
const OpenclApi& Opencl();

// The error for what `call` returned, in the terms of Driver.
absl::Status OpenclStatus(std::string_view call, cl_int code);

// Makes a call that returns a code, and gives its status.
#define KILN_OPENCL(call, ...) \
  ::kiln::backends::OpenclStatus(#call, ::kiln::backends::Opencl().call(__VA_ARGS__))

struct OpenclRelease {
  void operator()(cl_command_queue queue) const { Opencl().clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { Opencl().clReleaseContext(context); }
  void operator()(cl_event event) const { Opencl().clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { Opencl().clReleaseKernel(kernel); }
  void operator()(cl_program program) const { Opencl().clReleaseProgram(program); }
};

// One reference to an object, such as a cl_event.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, OpenclRelease>;

// Makes a call that returns an object, and whose last argument takes the code.
#define KILN_OPENCL_CREATE(call, ...) \
  ::kiln::backends::CreateWith(#call, ::kiln::backends::Opencl().call, __VA_ARGS__)

template <typename Handle, typename... Parameters>
absl::StatusOr<Owned<Handle>> CreateWith(std::string_view name, Handle (*call)(Parameters...),
                                         auto... arguments) {
  cl_int code = CL_SUCCESS;
  Owned<Handle> object(call(arguments..., &code));
  KILN_RETURN_IF_ERROR(OpenclStatus(name, code));
  return object;
}

}  // namespace kiln::backends
