// Limits on a compiler child, and on the CPU's kernels. Source can smuggle any C++ past Slang,
// `#include "/any/path"` too.

#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/status.h"

namespace kiln::compile {

// Whether this kernel has Landlock, without which ConfineThread does nothing.
bool CanConfine();

// From now on, the calling thread and all that it starts can write only in `scratch`, and read only
// there, in `readable` and in the system's libraries. Paths that do not exist are skipped. From
// Linux 6.7 on, they cannot use TCP either.
absl::Status ConfineThread(const std::vector<std::filesystem::path>& readable,
                           const std::filesystem::path& scratch);

inline constexpr int kOutOfMemoryExitCode = 12;

// Bounds the heap of this process, and of each that it starts, and turns off their core dumps. If
// this one then crashes with ENOMEM in `errno`, it exits with kOutOfMemoryExitCode.
absl::Status LimitMemory(uint64_t size_bytes);

}  // namespace kiln::compile
