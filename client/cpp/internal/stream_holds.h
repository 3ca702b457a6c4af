#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "backends/client/client_gpu.h"
#include "client/cpp/internal/doorbells.h"
#include "client/cpp/transport/link.h"

namespace kiln {

// Keeps this process's GPU streams behind a session's work: the reverse of ViewFence. A stream
// waits at a doorbell. The client answers that itself, since only it knows what to spoil if the
// work is lost. Thread-safe.
class StreamHolds {
 public:
  // A sensor's buffer that has a view, and the ticket of the frame that is drawn into it.
  struct Output {
    uint64_t buffer = 0;
    uint64_t ticket = 0;
  };

  StreamHolds(Link& link, Doorbells& doorbells);
  StreamHolds(const StreamHolds&) = delete;
  StreamHolds& operator=(const StreamHolds&) = delete;
  // The link must have been closed, which ends every hold.
  ~StreamHolds();

  // If the work of the next hold fails, every bit of the output is set before the stream goes on.
  // A float is then NaN, so what the stream reads cannot pass for a picture.
  void NoteDrawn(Output output);
  // All work up to this ticket has succeeded.
  void NoteSucceeded(uint64_t ticket);

  // Holds back the stream's later work until all that the link has sent is over. The link keeps a
  // failure of that work, as it does for any wait that was abandoned.
  absl::Status Add(const backends::ClientGpu& gpu, void* stream);
  // Takes that failure from the link, if there has been a hold since the last call.
  absl::Status TakeFailure();

 private:
  // The doorbells' thread owns this and not the link, which it may outlive.
  class Shared;

  Link& link_;
  Doorbells& doorbells_;
  std::shared_ptr<Shared> shared_;
  std::atomic<bool> held_ = false;
  std::mutex mutex_;
  // The stream of the last hold, and the last ticket that it waits for.
  std::pair<void*, uint64_t> last_held_;
};

}  // namespace kiln
