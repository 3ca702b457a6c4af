#pragma once

#include <functional>

#include "base/status.h"
#include "server/front/config/options.h"

namespace kiln::front {

// Gives the options as the command line, the environment and the file now have them.
using ReadOptions = std::function<absl::StatusOr<DaemonOptions>()>;

// Serves until it has been drained or signalled, or until a private daemon's parent has gone.
absl::Status RunDaemon(DaemonOptions options, const ReadOptions& read_again);

}  // namespace kiln::front
