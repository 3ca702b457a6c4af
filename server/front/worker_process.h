#pragma once

#include <span>
#include <string>

#include "base/child_process.h"
#include "base/message_socket.h"
#include "kiln/internal/control.pb.h"

namespace kiln::front {

// A running kiln-worker, and the socket to it.
struct WorkerProcess {
  // `task` is its first message.
  static absl::StatusOr<WorkerProcess> Start(const internal::ToWorker& task);

  ChildProcess process;
  MessageSocket socket;
};

// Asks a short-lived worker for each back end, since the front never loads a driver. A back end
// whose driver crashes or hangs is listed as unavailable, and does not hide the others. Blocks.
v1::ListAdaptersResponse FindAdapters(std::span<const std::string> backends);

}  // namespace kiln::front
