// Not for users.

#pragma once

#include <memory>

#include "backends/client_gpu.h"
#include "client/cpp/link.h"

namespace kiln {

// Keeps this process's GPU streams behind a session's work: the reverse of ViewFence. A stream
// waits in a host function, and not on a word that the worker writes, so that the worker's death or
// the session's end lets it go too. Thread-safe.
class StreamHolds {
 public:
  explicit StreamHolds(Link& link);
  StreamHolds(const StreamHolds&) = delete;
  StreamHolds& operator=(const StreamHolds&) = delete;
  // The link must have been closed, which ends every hold.
  ~StreamHolds();

  // Holds back the stream's later work until all that the link has sent is over. The link keeps a
  // failure of that work, as it does for any wait that was abandoned.
  absl::Status Add(const backends::ClientGpu& gpu, void* stream);

 private:
  // Host functions own this and not the link, since a driver may call them late, or never.
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace kiln
