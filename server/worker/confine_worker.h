#pragma once

#include <string_view>

#include "base/status.h"
#include "kiln/internal/control.pb.h"

namespace kiln::worker {

// All workers run as one user. This leaves the process its libraries, its driver's files and its
// own cache folder, and no way to reach another process, as far as the system allows. Call it
// before there is a second thread. Returns what the log should say of it, if anything.
absl::StatusOr<std::string_view> ConfineWorker(const internal::WorkerOptions& options);

}  // namespace kiln::worker
