// Errors as they cross the wire.

#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "kiln/v1/error.pb.h"

namespace kiln {

// Both ways keep the compiler's diagnostics.
v1::Error ToProto(const absl::Status& error);
absl::Status FromProto(const v1::Error& error);

// What the compiler said, if `status` is the error of a kernel that did not compile.
std::vector<v1::Diagnostic> DiagnosticsOf(const absl::Status& status);

}  // namespace kiln
