#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln {

// How a client tried to reach a daemon over gRPC.
struct Route {
  std::string address;
  bool has_tls = false;
  // Of its own.
  bool has_certificate = false;
};

// UNAVAILABLE if `address` is a Unix socket that nobody listens on. Finding that out through gRPC
// would start its threads, and keep this process's forks from using it.
absl::Status CheckNotAbsent(const std::string& address);

// An UNAVAILABLE that names its likely cause. `message` is gRPC's, or the daemon's.
absl::Status ExplainUnavailable(const Route& route, std::string_view message);

}  // namespace kiln
