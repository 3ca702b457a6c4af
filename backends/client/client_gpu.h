// What a client needs of its own GPU, to use the daemon's memory without a copy.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "backends/driver.h"
#include "base/shared_memory.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace kiln::backends {

// What a stream does to wait for the host.
struct StreamWait {
  // In pinned memory, and aligned as one 64-bit number.
  std::span<std::atomic<uint32_t>, 2> words;
  // It stores this in the first word; waits until both, as that number, are `least` or more; and
  // then stores `last`.
  std::optional<uint32_t> first;
  uint32_t least = 0;
  uint32_t last = 0;
};

// One GPU, as a client's process sees it. Thread-safe.
//
// It works in the device's primary context, which PyTorch, JAX, CuPy and Warp also use, and leaves
// the caller's current context as it was. In a process that was forked after its parent opened a
// GPU, every call is FAILED_PRECONDITION.
class ClientGpu {
 public:
  // Loads the vendor's driver on first use. Each GPU has one instance, which is never destroyed.
  // FAILED_PRECONDITION if this process cannot use the driver, or cannot see that GPU.
  static absl::StatusOr<const ClientGpu*> Open(std::string_view backend, std::string_view uuid);
  // The same, by this process's own numbering.
  static absl::StatusOr<const ClientGpu*> Open(std::string_view backend, int ordinal);

  virtual ~ClientGpu() = default;

  // As this process numbers it.
  virtual int ordinal() const = 0;
  // As its adapter is listed.
  virtual std::string_view uuid() const = 0;

  // Maps all of a slab, at any free addresses. FAILED_PRECONDITION if this process's version of the
  // driver would never free it.
  virtual absl::StatusOr<DeviceAddress> MapSlab(const UniqueFd& slab,
                                                uint64_t size_bytes) const = 0;
  // Does not wait: no queued work may still use the slab.
  virtual void UnmapSlab(DeviceAddress address, uint64_t size_bytes) const = 0;

  // Waits for all of this process's work on the GPU. While the process captures a graph, this is
  // FAILED_PRECONDITION and names "CUDA graph capture" or "HIP graph capture". The capture
  // survives that only if its stream is a blocking one.
  virtual absl::Status Synchronize() const = 0;
  // Lets go of `object` after a Synchronize that starts later. It calls no driver.
  virtual void Retire(std::shared_ptr<const void> object) const = 0;

  // Lets streams wait for words in `memory`. Dropping the result retires that.
  virtual absl::StatusOr<std::shared_ptr<const void>> Pin(
      std::shared_ptr<Mapping> memory) const = 0;

  // The next four take one of this process's streams, where null is the default one. None waits.

  // FAILED_PRECONDITION if it is, but the others cannot be captured with this vendor's driver.
  virtual absl::StatusOr<bool> IsCapturing(void* stream) const = 0;
  // For one that is capturing. A thread of the driver's calls `callback` once the graph and all
  // that were made of it have been destroyed, and their launches are over. It must not call the
  // driver.
  virtual absl::Status OnCapturedGraphEnd(void* stream, std::function<void()> callback) const = 0;
  virtual absl::Status HoldStream(void* stream, const StreamWait& wait) const = 0;
  // Both ends are device memory.
  virtual absl::Status CopyOn(void* stream, std::span<const Copy> copies) const = 0;

  // Makes the copies in order, and returns when all have arrived. Either end is device memory or
  // ordinary host memory. It neither waits for the process's other work, nor joins a capture.
  virtual absl::Status Run(std::span<const Copy> copies) const = 0;
};

}  // namespace kiln::backends
