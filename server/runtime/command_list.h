#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "backends/driver.h"
#include "server/runtime/buffer.h"
#include "server/runtime/device.h"
#include "server/runtime/dispatch.h"

namespace kiln::runtime {

class Graph;

// Commands in order, with all that they use, for a stream to run or a graph to store.
class CommandList {
 public:
  // Transfers of ordinary host memory, which a stream passes through staging blocks.
  struct UploadCommand {
    backends::DeviceAddress destination = 0;
    std::span<const std::byte> source;
  };
  struct DownloadCommand {
    std::span<std::byte> destination;
    backends::DeviceAddress source = 0;
  };
  using Command = std::variant<backends::Operation, UploadCommand, DownloadCommand>;

  explicit CommandList(Device& device) : device_(&device) {}

  // The spans have one size.
  absl::Status Copy(const BufferSpan& source, const BufferSpan& destination);
  // Repeats the four bytes of `pattern`, lowest first.
  void Fill(const BufferSpan& destination, uint32_t pattern);
  absl::Status Run(Dispatch dispatch);
  void Launch(std::shared_ptr<const Graph> graph);

  // `data` is a vector or a string of the span's size. A graph cannot hold these two.
  template <typename Container>
  void Upload(const BufferSpan& destination, std::shared_ptr<Container> data) {
    AddTransfer(UploadCommand{destination.address(), std::as_bytes(std::span(*data))}, destination);
    Retain(std::move(data));
  }
  template <typename Container>
  void Download(const BufferSpan& source, std::shared_ptr<Container> data) {
    AddTransfer(DownloadCommand{std::as_writable_bytes(std::span(*data)), source.address()},
                source);
    Retain(std::move(data));
  }

  // Keeps `object` alive as long as this list.
  void Retain(std::shared_ptr<const void> object) { retained_.push_back(std::move(object)); }

  // A stream calls `callback` when all of the commands have run, and not if any was skipped.
  void OnceRun(std::function<void()> callback) { once_run_.push_back(std::move(callback)); }

  std::span<const Command> commands() const { return commands_; }
  // About how much host memory it holds.
  uint64_t weight_bytes() const { return weight_bytes_; }

  void NoteRun() const {
    for (const auto& callback : once_run_) callback();
  }
  // Once the commands have run: OUT_OF_RANGE if a kernel failed a bounds check since the last call.
  absl::Status TakeOverrun() const;

 private:
  void Add(Command command, uint64_t payload_bytes = 0);
  void AddTransfer(Command command, const BufferSpan& span);

  Device* device_;
  std::vector<Command> commands_;
  std::vector<std::shared_ptr<const void>> retained_;
  std::vector<std::function<void()>> once_run_;
  // By launch number, which is what a kernel leaves in `overrun_word_`.
  std::vector<std::shared_ptr<const Kernel>> kernels_;
  std::vector<std::shared_ptr<const Graph>> graphs_;
  PinnedPool::Block overrun_word_;
  uint64_t weight_bytes_ = 1024;
};

// A command list that the driver has stored, so that one launch runs it all.
class Graph {
 public:
  // `list` holds only copies, fills and dispatches.
  static absl::StatusOr<std::shared_ptr<const Graph>> Create(Device& device, CommandList list);

  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { device_.driver().DestroyGraph(id_); }

  backends::GraphId id() const { return id_; }
  const CommandList& list() const { return list_; }

 private:
  Graph(Device& device, backends::GraphId id, CommandList list)
      : device_(device), id_(id), list_(std::move(list)) {}

  Device& device_;
  backends::GraphId id_;
  CommandList list_;
};

}  // namespace kiln::runtime
