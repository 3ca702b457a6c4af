#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "client/cpp/graph.h"
#include "client/cpp/internal/connection.h"

namespace kiln {

// What one capture made.
struct Graph::Content {
  // A stream that has yet to launch it would find it gone, so this waits as a viewed buffer does.
  ~Content() {
    Connection& connection = *handle->connection();
    if (!is_enqueued || !connection.link().CheckNotForked().ok()) return;
    if (!connection.view_fence().Wait().ok()) connection.view_fence().Hold(handle);
  }

  // Loads its kernels, unless no scene has been edited since it last did.
  absl::Status Prepare();
  // Has its frames own their sensors' buffers, for a launch that has no ticket.
  void NoteRung();

  SharedHandle handle;
  std::string name;
  Effects effects;
  absl::flat_hash_map<std::string, LabelledDispatch> dispatches;
  std::atomic<bool> is_enqueued = false;

  std::mutex mutex;
  // Connection::edits when it was last prepared, and a ticket that stands for its rings.
  std::optional<uint64_t> prepared_after;
  std::optional<Ticket> ticket;
};

// What a graph's copies share.
class Graph::State {
 public:
  explicit State(std::shared_ptr<Content> content) : content_(std::move(content)) {}

  std::shared_ptr<Content> content() const {
    const std::scoped_lock lock(mutex_);
    return content_;
  }
  // Gives the last one.
  std::shared_ptr<Content> Replace(std::shared_ptr<Content> content) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(content_, std::move(content));
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Content> content_;
};

}  // namespace kiln
