#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// Reads a USD stage, in metres and with Z up. USD's libraries come only as Python's `usd-core`, so
// kiln._readers.usd goes through the stage in a child, and says here what to build.
absl::StatusOr<SourceModel> ReadUsd(const SourceFile& file, LoadContext& context);

}  // namespace kiln
