#include "backends/opencl/opencl_api.h"

#include <cstdlib>
#include <string>

#include "base/environment.h"
#include "base/shared_library.h"

namespace kiln::backends {
namespace {

absl::StatusOr<OpenclApi> OpenLoader() {
  // PoCL's other way to run a group, cbs, gives all of its threads one thread's array.
  setenv("POCL_WORK_GROUP_METHOD", "loopvec", /*replace=*/1);
  // It would compile a kernel again for each size of launch, while that launch and all others wait.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0);
  const std::string named = EnvironmentValue("KILN_OPENCL_LIBRARY");
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                        SharedLibrary::Load(named.empty() ? "libOpenCL.so.1" : named));
  OpenclApi api;
#define KILN_FIND(call) KILN_RETURN_IF_ERROR(library.Find(#call, api.call));
  KILN_OPENCL_CALLS(KILN_FIND)
#undef KILN_FIND
  return api;
}

const absl::StatusOr<OpenclApi>& Loader() {
  static const absl::StatusOr<OpenclApi> kApi = OpenLoader();
  return kApi;
}

}  // namespace

absl::Status LoadOpencl() { return Loader().status(); }

const OpenclApi& Opencl() { return *Loader(); }

absl::Status OpenclStatus(std::string_view call, cl_int code) {
  switch (code) {
    case CL_SUCCESS:
      return absl::OkStatus();
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
    case CL_OUT_OF_HOST_MEMORY:
      return ResourceExhausted("{} ran out of memory or other resources (OpenCL's error {})", call,
                               code);
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      return Aborted("{} found the device lost (OpenCL's error {})", call, code);
    default:
      return Internal("{} failed with OpenCL's error {}", call, code);
  }
}

}  // namespace kiln::backends
