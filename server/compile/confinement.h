// Limits on a compiler child, and on a worker. Source can smuggle any C++ past Slang,
// `#include "/any/path"` too, and on the CPU that then runs in the worker.

#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/status.h"

namespace kiln::compile {

// Whether this kernel has Landlock, without which ConfineThread does nothing.
bool CanConfine();

// Files and folders, with all below them. Those that do not exist are skipped.
struct FileRights {
  std::vector<std::filesystem::path> readable;
  // Files there can be written too, but none made or removed.
  std::vector<std::filesystem::path> writable;
  // Anything goes there.
  std::filesystem::path scratch;
  // Nothing below these is readable, but for `scratch`.
  std::vector<std::filesystem::path> hidden;
};

// From now on, the calling thread and all that it starts have only these, and can read the system's
// libraries. From Linux 6.7 on, they cannot use TCP either.
absl::Status ConfineThread(const FileRights& rights);

// From now on, the calling thread and all that it starts cannot reach other processes: by a
// debugger's calls, by signals or by sockets that they do not have yet. Nor can they change who may
// use a file.
absl::Status FilterSystemCalls();
bool CanFilterSystemCalls();

inline constexpr int kOutOfMemoryExitCode = 12;

// Bounds the heap of this process, and of each that it starts, and turns off their core dumps. If
// this one then crashes with ENOMEM in `errno`, it exits with kOutOfMemoryExitCode.
absl::Status LimitMemory(uint64_t size_bytes);

}  // namespace kiln::compile
