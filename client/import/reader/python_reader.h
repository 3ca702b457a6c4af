#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "client/child/python_child.h"
#include "client/import/data/load_context.h"

namespace kiln {

// Starts a module of kiln._readers, for a format whose library is Python's. What it prints becomes
// warnings, so `context` must outlive it. FAILED_PRECONDITION, if it does not start, says to
// install the wheel's `extra`.
absl::StatusOr<PythonChild> StartPythonReader(std::string_view module, std::string_view extra,
                                              std::vector<std::string> arguments,
                                              LoadContext& context);

}  // namespace kiln
