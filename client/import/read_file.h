// Files as plain arrays, with no daemon. They are parsed by the program kiln-reader, in a process
// with limited time and memory, so that no file can crash or hang the caller.

#pragma once

#include <filesystem>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_options.h"
#include "client/import/data/model_file.h"

namespace kiln {

// Reads a model file, whose extension says its format in either case. docs/model-files.md says
// what is taken from each.
//
// NOT_FOUND if there is no such file. INVALID_ARGUMENT if it is of another format, is damaged, is
// past a limit, holds no triangle, or would lose something that `options` do not allow.
absl::StatusOr<ModelFile> ReadModelFile(const std::filesystem::path& path,
                                        const LoadOptions& options = {});

// Reads an image, whose first bytes say its format. Its errors are as above.
absl::StatusOr<AnyImage> ReadImageFile(const std::filesystem::path& path,
                                       const LoadOptions& options = {});

}  // namespace kiln
