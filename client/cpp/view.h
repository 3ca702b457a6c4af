// Memory that is shared, not copied, between a session and the rest of the client's process.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace kiln {

// One of this process's GPUs.
struct Gpu {
  // "cuda" or "hip".
  std::string backend;
  // As this process numbers its devices.
  int ordinal = 0;

  bool operator==(const Gpu&) const = default;
};

// Bytes in this process's GPU memory, in the device's primary context.
struct GpuBytes {
  Gpu gpu;
  const void* data = nullptr;
  uint64_t size_bytes = 0;
};

// How the session's renders are ordered before what reads a view of a sensor's outputs.
struct ViewOptions {
  enum class Ordering : uint8_t {
    // Each render holds `gpu_stream`, as Session::HoldGpuStream does. Where the view is on the
    // host, each render waits instead.
    kHoldStream,
    // Each render waits before it returns.
    kWait,
    // The caller waits, or holds its streams.
    kByCaller,
  };

  Ordering ordering = Ordering::kHoldStream;
  // A cudaStream_t or hipStream_t that outlives the view. Null is the default stream.
  void* gpu_stream = nullptr;

  bool operator==(const ViewOptions&) const = default;
};

// A buffer's own memory. It stays valid while any copy of the view lives, even after the buffer's
// release, the session's end or the worker's death.
//
// While a session has views on a GPU, each of its submissions and transfers first waits for this
// process's own work there, so that neither overtakes the other. In the other direction, a render
// comes before what then reads a view of its outputs: see ViewOptions. Other work is only
// submitted, so wait for its ticket, or have your stream do so with Session::HoldGpuStream.
class View {
 public:
  View(std::shared_ptr<void> data, uint64_t size_bytes, std::optional<Gpu> gpu)
      : data_(std::move(data)), size_bytes_(size_bytes), gpu_(std::move(gpu)) {}

  // A device pointer, for the primary context of gpu(); or if there is none, a host pointer.
  void* data() const { return data_.get(); }
  uint64_t size_bytes() const { return size_bytes_; }
  const std::optional<Gpu>& gpu() const { return gpu_; }

 private:
  std::shared_ptr<void> data_;
  uint64_t size_bytes_;
  std::optional<Gpu> gpu_;
};

}  // namespace kiln
