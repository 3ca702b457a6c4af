#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "backends/client/client_gpu.h"
#include "client/cpp/transport/link.h"

namespace kiln {

// The client's side of a local session's DoorbellMemory, which it asks for when it is first needed.
// Once a GPU's stream waits there, a thread watches the session, and at its end lets every stream
// go for good. That thread calls no driver. Thread-safe.
class Doorbells {
 public:
  // What one of the client's own graphs needs while it holds a ring.
  struct Captured {
    // NoteReplays calls this.
    std::function<void()> on_replay;
    // It is let go of as by ClientGpu::Retire.
    std::shared_ptr<const void> kept;
  };

  explicit Doorbells(Link& link) : link_(link) {}
  Doorbells(const Doorbells&) = delete;
  Doorbells& operator=(const Doorbells&) = delete;
  // The link must have been closed.
  ~Doorbells();

  // Asks for the memory now, so that a later Hold need not wait for the worker.
  absl::Status OpenAhead() { return Open(nullptr).status(); }

  // These three have the worker launch a graph, after the requests that the link has sent. The
  // first waits here, and the others on a stream: one that is not being captured, and one that is.
  absl::Status RingAndWait(uint64_t graph);
  absl::Status Ring(const backends::ClientGpu& gpu, void* stream, uint64_t graph);
  absl::Status CaptureRing(const backends::ClientGpu& gpu, void* stream, uint64_t graph,
                           Captured captured);
  // Holds back a stream's later work until `wait` returns, which the watching thread calls after
  // those of earlier holds. It must return when the session ends.
  absl::Status Hold(const backends::ClientGpu& gpu, void* stream, std::function<void()> wait);

  // Whether there has been a ring. Until then, the rest have nothing to do.
  bool has_rung() const { return has_rung_; }
  // Whether one of the client's own graphs holds a ring: of any graph, and of that one.
  bool HasCaptured() const;
  bool IsCaptured(uint64_t graph) const;
  // From now on, the captured rings of one graph launch another.
  void Redirect(uint64_t from, uint64_t to) const;
  // Calls `on_replay` for each captured ring that has run since the last call, the latest last.
  void NoteReplays() const;

  // The failure of rings that no call has taken; or else the session's end, which fails all later.
  absl::Status TakeFailure() const;
  // The same, but the end counts only if it has cut off a ring, and nobody has heard of it.
  absl::Status Conclude() const;

 private:
  // The watching thread and the client's graphs own this too.
  class Shared;

  absl::StatusOr<Shared*> Open(const backends::ClientGpu* gpu);

  Link& link_;
  std::atomic<bool> has_rung_ = false;
  std::mutex mutex_;
  // It is set once, before `has_rung_` is.
  std::shared_ptr<Shared> shared_;
};

}  // namespace kiln
