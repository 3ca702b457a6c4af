#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "client/cpp/session.h"
#include "client/import/data/load_options.h"
#include "client/import/data/material_data.h"

namespace kiln {

// What the daemon's messages call an object that has this name in a file.
std::string LabelOf(std::string_view name);

// Makes each material, in order. Those that use an image in the same way share one texture, which
// has all of its mip levels.
absl::StatusOr<std::vector<Material>> UploadMaterials(const Session& session,
                                                      std::span<const MaterialData> materials,
                                                      const LoadOptions& options);

}  // namespace kiln
