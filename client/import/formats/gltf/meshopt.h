#pragma once

#include <string>
#include <string_view>

#include "client/import/data/load_context.h"
#include "client/import/formats/gltf/json.h"

namespace kiln::gltf {

// A buffer view's contents. `extension` is its EXT_ or KHR_meshopt_compression, which names
// `bytes`.
absl::StatusOr<std::string> DecodeMeshopt(Json extension, std::string_view bytes,
                                          LoadContext& context);

}  // namespace kiln::gltf
