#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "kiln/v1/kernel.pb.h"
#include "server/compile/common/translation.h"

namespace kiln::compile {

struct Binary {
  std::string code;                 // What Driver::LoadKernel takes.
  v1::KernelStatistics statistics;  // Apart from the size of the code.
};

// The compiler that turns Slang's output into one target's code. Not thread-safe.
class Toolchain {
 public:
  virtual ~Toolchain() = default;

  // Text that changes whenever the same input could give other code.
  virtual std::string Version() const = 0;
  // For people, such as "NVRTC 13.2".
  virtual std::string Name() const = 0;

  // What it reads or runs, apart from the system's libraries.
  virtual std::vector<std::filesystem::path> InstalledPaths() const = 0;

  // What is wrong with the source is a CompileError.
  virtual absl::StatusOr<Binary> Compile(const Translation& translation,
                                         const v1::CompileOptions& options) = 0;
};

// These fail with FAILED_PRECONDITION where the compiler is missing, or lacks the architecture.
// `folder` is theirs to write in, and holds the prelude's headers by the first compile.

// NVRTC, from $KILN_NVRTC_LIBRARY or the library path. It makes cubins.
absl::StatusOr<std::unique_ptr<Toolchain>> OpenNvrtc(const std::string& architecture,
                                                     const std::filesystem::path& folder);

// hipRTC, from $KILN_HIPRTC_LIBRARY or the library path. It makes AMD's code objects.
absl::StatusOr<std::unique_ptr<Toolchain>> OpenHiprtc(const std::string& architecture,
                                                      const std::filesystem::path& folder);

// clang 19, as $KILN_CLANG or `clang-19`, with its LLVM and llvm-spirv. It makes SPIR-V for OpenCL.
absl::StatusOr<std::unique_ptr<Toolchain>> OpenClang(const std::string& architecture,
                                                     const std::filesystem::path& folder);

// GCC, as $CXX or `c++`. It makes shared objects.
absl::StatusOr<std::unique_ptr<Toolchain>> OpenHostCompiler(const std::string& architecture,
                                                            const std::filesystem::path& folder);

}  // namespace kiln::compile
