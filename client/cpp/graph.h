#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/handle.h"
#include "client/cpp/kernel.h"
#include "client/cpp/stream.h"
#include "wire/argument_values.h"

namespace kiln {

// Other arguments for one of a graph's dispatches.
struct StepChange {
  // The label that the dispatch was captured with.
  std::string step;
  // Those that are left out stay as they were captured, as must the textures that it writes.
  Arguments args;
  std::optional<Threads> threads;
};

// Memory of this process's, which is copied to a buffer before a launch, or from it afterwards.
struct Binding {
  Buffer buffer;
  void* data = nullptr;
  uint64_t size_bytes = 0;
  // Where `data` is. Without one, it is the host's memory.
  std::optional<Gpu> gpu;
  // In the buffer.
  uint64_t offset = 0;
};

struct Bindings {
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
};

// Captured commands, which one launch runs. It keeps alive what they use.
class Graph {
 public:
  uint64_t handle() const;

  // Frames that were rendered during the capture show what this launch draws.
  absl::StatusOr<Ticket> Launch(const SubmitOptions& options = {}) const;
  // The changes hold for this launch alone.
  absl::StatusOr<Ticket> LaunchWith(const std::vector<StepChange>& changes,
                                    const SubmitOptions& options = {}) const;

  // Launches it in the order of a cudaStream_t or hipStream_t of the adapter's GPU, where null is
  // the default one, and does not wait for that GPU. A CUDA graph's capture can hold this, if all
  // bindings are on that GPU. If the launch fails, the stream goes on, and the session's next call
  // returns the failure: see Session::CheckEnqueued.
  //
  // On the CPU adapter, and over gRPC, this is Run.
  absl::Status Enqueue(void* gpu_stream, const Bindings& bindings = {}) const;
  // The same in the caller's order: it returns when the outputs are there.
  absl::Status Run(const Bindings& bindings = {}) const;
  // Whether a CUDA graph that has captured Enqueue still lives. That does not keep this one alive.
  bool IsCaptured() const;

 private:
  friend class Capture;
  struct Content;
  class State;

  explicit Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// While one is open, the commands that its thread submits to its session are recorded and not run,
// and that thread's transfers and waits are refused. Each stream that they name becomes a branch of
// the graph, and events order the branches. Destroying it before End discards what it recorded.
class Capture {
 public:
  Capture(Capture&&) noexcept = default;
  Capture& operator=(Capture&&) = delete;
  ~Capture();

  absl::StatusOr<Graph> End(std::string_view label = "");
  // Ends it, and has `graph` run these commands in place of its own from now on, in the CUDA graphs
  // that have captured it too. Kiln's graphs that launch it keep the old ones.
  absl::Status Replace(const Graph& graph, std::string_view label = "");

 private:
  friend class Session;

  explicit Capture(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;  // Null once ended.
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace kiln
