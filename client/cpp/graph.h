#pragma once

#include <cstdint>
#include <memory>
#include <thread>
#include <utility>

#include "base/status.h"
#include "client/cpp/handle.h"
#include "client/cpp/stream.h"

namespace kiln {

struct Effects;

// Captured commands, which one launch runs in order. It keeps alive what they use.
class Graph {
 public:
  Graph(SharedHandle handle, std::shared_ptr<const Effects> effects)
      : handle_(std::move(handle)), effects_(std::move(effects)) {}

  uint64_t handle() const { return handle_->value(); }

  // Frames that were rendered during the capture show what this launch draws.
  absl::StatusOr<Ticket> Launch(const SubmitOptions& options = {}) const;

 private:
  SharedHandle handle_;
  std::shared_ptr<const Effects> effects_;
};

// While one is open, the dispatches, copies, fills, launches and renders that its thread makes on
// its session are recorded and not run, and that thread's transfers and waits are refused.
// Destroying it before End discards what it recorded.
class Capture {
 public:
  static absl::StatusOr<Capture> Begin(std::shared_ptr<Connection> connection);

  Capture(Capture&&) noexcept = default;
  Capture& operator=(Capture&&) = delete;
  ~Capture();

  absl::StatusOr<Graph> End();

 private:
  explicit Capture(std::shared_ptr<Connection> connection);

  std::shared_ptr<Connection> connection_;  // Null once ended.
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace kiln
