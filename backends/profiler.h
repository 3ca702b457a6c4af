#pragma once

#include <optional>

namespace kiln::backends {

// A vendor's profiler, which shows named ranges of a thread's calls beside the work that they
// queue.
struct Profiler {
  // The one that this process runs under: by NVTX, as for Nsight, or by ROCTx, as for rocprofv3.
  // It loads the profiler's library, so call it before the thread is confined.
  static std::optional<Profiler> Attached();

  int (*push_range)(const char* name);
  int (*pop_range)();
};

}  // namespace kiln::backends
