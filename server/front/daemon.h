#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln::front {

// kilnd's flags, which describe these.
struct DaemonOptions {
  std::vector<std::string> listen;
  bool insecure = false;
  std::vector<std::string> backends;
  std::vector<std::string> adapters;
  std::string cache_folder;
  uint64_t cache_limit_bytes = uint64_t{1} << 30;
  uint64_t memory_limit_bytes = 0;
  uint64_t pinned_limit_bytes = 0;
  bool checked_renderer = false;
  bool blocking_launches = false;
  bool log_driver_calls = false;
  std::string log_level;
  bool is_private = false;
};

// Serves until SIGTERM or SIGINT, or until a private daemon's parent has gone.
absl::Status RunDaemon(DaemonOptions options);

}  // namespace kiln::front
