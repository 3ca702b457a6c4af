#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/status.h"
#include "server/front/access.h"
#include "server/front/entrances.h"
#include "server/front/supervisor.h"

namespace kiln::front {

// kilnd's flags, which describe these.
struct DaemonOptions {
  EntranceOptions entrances;
  std::vector<std::string> backends;
  std::vector<std::string> adapters;
  AccessOptions access;
  SupervisorOptions supervisor;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(5);
  bool is_private = false;
};

// Serves until it has been drained or signalled, or until a private daemon's parent has gone.
absl::Status RunDaemon(DaemonOptions options);

}  // namespace kiln::front
