#pragma once

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/model_file.h"
#include "client/import/data/source_model.h"

namespace kiln {

// Instances the nodes, turns them so that Z is up, and tidies the meshes. A node that shears or
// flattens its meshes gets copies of them with that baked in. A mesh that has no UVs gets its
// material without the maps, and a warning. The warnings stay in `context`.
//
// It trusts nothing in `source`. INVALID_ARGUMENT if an index is out of range, a node is its own
// descendant, a place is not finite, a limit is passed, or no triangle has an area.
absl::StatusOr<ModelFile> Assemble(SourceModel source, LoadContext& context);

}  // namespace kiln
