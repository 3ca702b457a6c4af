// What a format implements. Readers run in kiln-reader, a process that serves one load, so they
// need not look out for Ctrl-C, and a library that crashes or hangs harms no client.

#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/source_model.h"

namespace kiln {

struct SourceFile {
  // The files that it names are looked for beside this.
  std::filesystem::path path;
  std::string_view bytes;
  // Reads another model file, of a format that names no models itself, as part of the same load.
  std::function<absl::StatusOr<SourceModel>(const std::filesystem::path&)> read_part;
};

// Its messages do not name the file.
using Reader = absl::StatusOr<SourceModel>(const SourceFile& file, LoadContext& context);

}  // namespace kiln
