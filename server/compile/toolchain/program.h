// Compilers that are programs.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln::compile {

// The file that really holds a program, which is searched for in PATH unless it has a slash.
std::optional<std::filesystem::path> FindProgram(const std::string& name);

// The folder above the `bin` that holds `program`.
inline std::filesystem::path InstallPrefix(const std::filesystem::path& program) {
  return program.parent_path().parent_path();
}

// Returns what it printed. If that blames the source, it is a CompileError. This process's parent
// keeps the time limit.
absl::StatusOr<std::string> RunCompiler(const std::vector<std::string>& command);

}  // namespace kiln::compile
