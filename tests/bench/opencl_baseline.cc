#include "tests/bench/opencl_baseline.h"

#include <array>
#include <vector>

#include <absl/strings/ascii.h>

#include "base/shared_library.h"
#include "tests/bench/workload.h"

namespace kiln::bench {
namespace {

constexpr const char* kOpenclSaxpy = R"(
kernel void saxpy(float a, uint n, global const float* x, global float* y) {
  const uint i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
})";

// The loader's function of that name.
#define KILN_CL(symbol)                                                       \
  ([] {                                                                       \
    static auto* const kFunction = [] {                                       \
      decltype(&(symbol)) found = nullptr;                                    \
      Must(Must(SharedLibrary::Load("libOpenCL.so.1")).Find(#symbol, found)); \
      return found;                                                           \
    }();                                                                      \
    return kFunction;                                                         \
  }())

void ExpectSuccess(cl_int code, std::source_location place = std::source_location::current()) {
  Expect(code == CL_SUCCESS, "the result of a call of OpenCL", place);
}

cl_device_id FindDevice(std::string_view adapter_name) {
  const auto name_of = [](auto* get, auto object, cl_uint property) {
    std::array<char, 1024> text = {};
    get(object, property, text.size() - 1, text.data(), nullptr);
    return std::string(absl::StripAsciiWhitespace(text.data()));
  };
  std::array<cl_platform_id, 16> platforms = {};
  ExpectSuccess(KILN_CL(clGetPlatformIDs)(platforms.size(), platforms.data(), nullptr));
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, 16> devices = {};
    if (platform == nullptr) break;
    KILN_CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device != nullptr &&
          adapter_name == Format("{} ({})",
                                 name_of(KILN_CL(clGetDeviceInfo), device, CL_DEVICE_NAME),
                                 name_of(KILN_CL(clGetPlatformInfo), platform, CL_PLATFORM_NAME))) {
        return device;
      }
    }
  }
  Must(NotFound("OpenCL has no device {}", adapter_name));
  return nullptr;
}

}  // namespace

OpenclBaseline::OpenclBaseline(std::string_view adapter_name) {
  cl_device_id device = FindDevice(adapter_name);
  // A call that fails leaves no object, and then so do the rest.
  context_ = KILN_CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue_ = KILN_CL(clCreateCommandQueueWithProperties)(context_, device, nullptr, nullptr);
  const char* source = kOpenclSaxpy;
  cl_program program = KILN_CL(clCreateProgramWithSource)(context_, 1, &source, nullptr, nullptr);
  ExpectSuccess(KILN_CL(clBuildProgram)(program, 1, &device, "", nullptr, nullptr));
  kernel_ = KILN_CL(clCreateKernel)(program, "saxpy", nullptr);
}

Samples OpenclBaseline::DispatchAndWait(int count) const {
  std::vector<float> values(kGroupThreads);
  const size_t size_bytes = values.size() * sizeof(float);
  const auto buffer_of = [&](float value) {
    std::ranges::fill(values, value);
    return KILN_CL(clCreateBuffer)(context_, CL_MEM_COPY_HOST_PTR, size_bytes, values.data(),
                                   nullptr);
  };
  const std::array buffers = {buffer_of(1), buffer_of(0)};
  const float a = 1;
  const size_t threads = kGroupThreads;
  Samples samples = Samples::Of(count, [&] {
    ExpectSuccess(KILN_CL(clSetKernelArg)(kernel_, 0, sizeof a, &a));
    ExpectSuccess(KILN_CL(clSetKernelArg)(kernel_, 1, sizeof kGroupThreads, &kGroupThreads));
    for (const cl_uint i : {0, 1}) {
      ExpectSuccess(KILN_CL(clSetKernelArg)(kernel_, 2 + i, sizeof(cl_mem),
                                            static_cast<const void*>(&buffers[i])));
    }
    ExpectSuccess(KILN_CL(clEnqueueNDRangeKernel)(queue_, kernel_, 1, nullptr, &threads, &threads,
                                                  0, nullptr, nullptr));
    ExpectSuccess(KILN_CL(clFinish)(queue_));
  });
  ExpectSuccess(KILN_CL(clEnqueueReadBuffer)(queue_, buffers[1], CL_TRUE, 0, size_bytes,
                                             values.data(), 0, nullptr, nullptr));
  Expect(IsSaxpyResult(values, Samples::Runs(count)), "OpenCL's saxpy");
  std::ranges::for_each(buffers, KILN_CL(clReleaseMemObject));
  return samples;
}

}  // namespace kiln::bench
