// The files that a model names, which was often written on another machine.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "client/import/data/load_context.h"

namespace kiln {

// Reserves its size. The message does not name the file.
absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path, LoadContext& context);

// Fails if a file is empty, or only stands in for one that Git LFS has yet to fetch.
absl::Status CheckHasContents(std::string_view bytes);

// Finds the file that a model in `folder` calls `name`. The name may have quotes around it,
// backslashes, Latin-1, and ASCII letters in the wrong case. If it leads nowhere, as its author's
// absolute path will, the longest end of it that leads from `folder` to a file counts.
std::optional<std::filesystem::path> FindNamedFile(const std::filesystem::path& folder,
                                                   std::string_view name);

// Undoes a URI's percent escapes. Text that has a stray % was never escaped, and stays as it is.
std::string DecodeUri(std::string_view uri);

}  // namespace kiln
