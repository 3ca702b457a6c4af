#pragma once

#include <cstdint>

#include "backends/opencl/architecture.h"
#include "base/status.h"
#include "kiln/v1/kernel.pb.h"
#include "server/compile/toolchain/llvm_module.h"

namespace kiln::compile {

// Makes clang's unoptimised IR into a kernel that llvm-spirv takes, and that a driver runs
// rightly. What the architecture cannot run is a CompileError that names it.
absl::StatusOr<v1::KernelStatistics> MakeSpirvKernel(const LlvmModule& module,
                                                     backends::SpirvArchitecture architecture,
                                                     uint32_t group_threads);

}  // namespace kiln::compile
