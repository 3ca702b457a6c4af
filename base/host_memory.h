#pragma once

#include <cstdint>
#include <filesystem>

namespace kiln {

// The memory that this process may use: the machine's, or less if one of its control groups says
// so. /proc and /sys are looked for under `root`.
uint64_t HostMemoryBytes(const std::filesystem::path& root = "/");

}  // namespace kiln
