// The C++ that goes around Slang's output. It is the other side of
// backends/launch_abi.h, and is written in the terms of the headers in kernels/prelude.

#pragma once

#include <string>
#include <string_view>

#include "kiln/v1/kernel.pb.h"
#include "server/compile/common/translation.h"

namespace kiln::compile {

// The header that a wrapped kernel starts with, and that is worth precompiling.
std::string PreludeHeader(const v1::CompileOptions& options);

// Each returns a whole translation unit, which exports backends::kKernelSymbol. It fails to compile
// unless its parameters lie where the signature says. `attributes` go on the GPU's kernel.
std::string WrapForGpu(const Translation& translation, const v1::CompileOptions& options,
                       std::string_view attributes);
// Its one argument is the address of the block, which may then be larger than a driver's limit.
std::string WrapForSpirv(const Translation& translation, const v1::CompileOptions& options,
                         bool takes_turns);
std::string WrapForCpu(const Translation& translation, const v1::CompileOptions& options);

}  // namespace kiln::compile
