#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "backends/driver.h"
#include "backends/opencl/opencl_context.h"

namespace kiln::backends {

// The objects of ids. A KernelId is a cl_kernel. A graph is replayed from the host, in the order of
// its list, since Intel's GPUs have no command buffers.
using OpenclGraph = std::vector<Operation>;
using OpenclTimestamp = Owned<cl_event>;

// An in-order queue. Destroying it waits for what is queued. Not thread-safe.
//
// Fills and signals are copies, from bytes that it stages. PoCL crashes when it fills memory that
// it did not allocate, and a buffer object over a slab would make the slab's streams wait for one
// another.
class OpenclStream {
 public:
  static absl::StatusOr<std::unique_ptr<OpenclStream>> Create(const OpenclContext& context);
  ~OpenclStream();

  // As Driver::Enqueue and Driver::CheckStream.
  absl::Status Enqueue(const Operation& operation);
  absl::Status Check() const;

 private:
  // Pinned memory for what operations read when they run.
  struct Page {
    struct alignas(4096) Bytes : std::array<std::byte, 64 << 10> {};

    std::unique_ptr<Bytes> bytes = std::make_unique_for_overwrite<Bytes>();
    Owned<cl_event> last_use;  // Once it is full.
  };

  OpenclStream(const OpenclContext& context, Owned<cl_command_queue> queue)
      : context_(context), queue_(std::move(queue)) {}

  // Gives room that stays as it is until the next operation has run.
  absl::StatusOr<std::span<std::byte>> Stage(size_t size_bytes);
  absl::Status TurnPage();

  absl::Status Run(const Copy& copy, cl_event* event = nullptr);
  absl::Status Run(const Fill& fill);
  absl::Status Run(const Launch& launch);
  absl::Status Run(const LaunchGraph& launch);
  absl::Status Run(const Signal& signal);
  absl::Status Run(const RecordTimestamp& record);
  static absl::Status Run(const CopyToImage& copy);
  absl::Status Mark(Owned<cl_event>& event);

  const OpenclContext& context_;
  const Owned<cl_command_queue> queue_;
  std::deque<Page> pages_;  // The last is being filled.
  std::span<std::byte> room_;
  Owned<cl_event> last_signal_;
};

}  // namespace kiln::backends
