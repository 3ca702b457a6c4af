#pragma once

#include <string>

#include "base/status.h"
#include "kiln/v1/adapters.pb.h"

namespace kiln {

// Lists a daemon's adapters. `address` is as in ConnectOptions. UNAVAILABLE if no daemon is there.
absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(const std::string& address = "");

}  // namespace kiln
