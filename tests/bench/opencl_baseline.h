// The same work on a bare OpenCL driver, in the caller's process, with none of Kiln's code.

#pragma once

#define CL_TARGET_OPENCL_VERSION 300

#include <string_view>

#include <CL/cl.h>

#include "tests/bench/measure.h"

namespace kiln::bench {

// Its objects are left to the process's end.
class OpenclBaseline {
 public:
  // Takes the device of the adapter that Kiln calls this.
  explicit OpenclBaseline(std::string_view adapter_name);

  Samples DispatchAndWait(int count) const;

 private:
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_kernel kernel_ = nullptr;
};

}  // namespace kiln::bench
