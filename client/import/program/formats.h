#pragma once

#include <filesystem>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/model_file.h"

namespace kiln {

// What ReadModelFile does, but in this process. Only the warnings name the file.
absl::StatusOr<ModelFile> ReadAnyModel(const std::filesystem::path& path, LoadContext& context);

}  // namespace kiln
