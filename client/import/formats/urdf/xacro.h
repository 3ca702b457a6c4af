#pragma once

#include <filesystem>
#include <string>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/formats/urdf/packages.h"

namespace kiln {

// The URDF that xacro makes of the file, with the load's `xacro_arguments`.
absl::StatusOr<std::string> ExpandXacro(const std::filesystem::path& path, RosPackages& packages,
                                        LoadContext& context);

}  // namespace kiln
