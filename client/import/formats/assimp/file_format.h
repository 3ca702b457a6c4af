// The formats of model files, and the faults in them that Assimp would pass over.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln {

enum class FileFormat : uint8_t { kGltf, kObj, kStl, kPly, kCollada };

struct FileType {
  std::string_view extension;
  FileFormat format;
  std::string_view name;
  std::string_view parser;  // As Assimp calls it.
};

// By the extension, in either case.
absl::StatusOr<FileType> FileTypeOf(const std::filesystem::path& path);

// Rewrites a file as Assimp's parser needs it, or refuses one that would come out wrong.
absl::StatusOr<std::string> PrepareForAssimp(FileFormat format, std::string bytes);

}  // namespace kiln
