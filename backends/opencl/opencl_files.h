#pragma once

#include <filesystem>
#include <vector>

namespace kiln::backends {

// Backend::keep_files_in, for every driver that OpenCL's loader would find.
std::vector<std::filesystem::path> KeepOpenclFilesIn(const std::filesystem::path& folder);

}  // namespace kiln::backends
