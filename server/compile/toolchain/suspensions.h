// The toolchain's side of kernels/prelude/spirv_threads.h.

#pragma once

#include <vector>

#include "base/status.h"
#include "server/compile/toolchain/llvm_module.h"

namespace kiln::compile {

// The prelude's function, which nothing calls until the edit below.
inline constexpr const char* kMeetFunction = "kiln_meet";

// Those that end and suspend a thread. Either may be null.
std::vector<llvm::Value> SuspendingFunctions(const LlvmModule& module);

// Replaces the calls that end and suspend a thread, which must have been inlined in `kernel`. With
// no suspension, a thread ends by returning. Otherwise the kernel becomes this loop, whose one
// barrier every thread reaches equally often, as OpenCL demands:
//
//   next = the start;
//   do {
//     if (next != kStay) run from `next` until the thread ends or is suspended, and note its place;
//     next = kiln_meet(&thread, place);
//   } while (next != kLeave);
absl::Status LowerSuspensions(const LlvmModule& module, llvm::Value kernel);

}  // namespace kiln::compile
