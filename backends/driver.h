// The one interface to a back end. It holds no policy: pooling, ordering, limits and checking are
// the runtime's, and are written once.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backends/image.h"
#include "backends/traits.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace kiln::backends {

// See kiln.v1.Adapter, which this becomes.
struct AdapterInfo {
  const Traits* traits = nullptr;
  std::string backend;
  uint32_t ordinal = 0;
  std::string name;
  std::string uuid;
  std::string pci_id;
  uint64_t memory_bytes = 0;
  uint32_t compute_units = 0;
  bool integrated = false;
  uint32_t wave_size = 0;
  uint32_t max_threads_per_group = 0;
  // Of a launch, counting those that only fill its last group. Thread ids have 32 bits.
  uint64_t max_threads_per_axis = uint64_t{1} << 32;
  bool texture_hardware = false;
  std::string architecture;
  std::string api_version;
  std::string driver_version;
  bool is_gpu = true;
  std::vector<std::string> missing_features;
};

// Of the whole adapter, whichever processes use it.
struct MemoryInfo {
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
};

// An address as kernels see it.
using DeviceAddress = uint64_t;

// A driver's objects. Each is meaningful only to the driver that made it.
enum class KernelId : uintptr_t {};
enum class StreamId : uintptr_t {};
enum class GraphId : uintptr_t {};
enum class TimestampId : uintptr_t {};
enum class ImageId : uintptr_t {};
// An image with a sampler. Kernels take this very value as their argument.
enum class TextureId : uint64_t {};

// Slabs' sizes and addresses are multiples of this.
inline constexpr uint64_t kSlabGranularity = 2 << 20;

// Copies between ranges that do not overlap, of slabs or of pinned host memory.
struct Copy {
  DeviceAddress destination = 0;
  DeviceAddress source = 0;
  uint64_t size_bytes = 0;
};

// A driver may split a copy into parts of this size, and queue two operations for each.
inline constexpr uint64_t kCopyPartBytes = 8 * kSlabGranularity;

// Stores `count` elements of 1 or 4 bytes, at an address that is aligned to one.
struct Fill {
  DeviceAddress destination = 0;
  uint64_t count = 0;
  uint32_t element_bytes = 1;
  uint32_t value = 0;
};

// Runs a kernel. No size is zero.
struct Launch {
  KernelId kernel = {};
  std::array<uint32_t, 3> groups = {};
  std::array<uint32_t, 3> group_size = {};
  // Laid out as launch_abi.h says.
  std::vector<std::byte> arguments;
};

struct LaunchGraph {
  GraphId graph = {};
};

// Stores a 64-bit value in pinned host memory, after all that earlier operations wrote, and before
// any later operation of the stream begins.
struct Signal {
  DeviceAddress destination = 0;
  uint64_t value = 0;
};

// Notes the device's time. A timestamp may be recorded again once it has been read.
struct RecordTimestamp {
  TimestampId timestamp = {};
};

// Replaces one level of an image with texels in a slab. They are packed: row after row, and then
// slice after slice or layer after layer.
struct CopyToImage {
  ImageId image = {};
  uint32_t level = 0;
  DeviceAddress source = 0;
  // Only this layer or slice, whose first texel `source` then is.
  std::optional<uint32_t> layer;
};

using Operation =
    std::variant<Copy, Fill, Launch, LaunchGraph, Signal, RecordTimestamp, CopyToImage>;

struct GraphNode {
  // Neither a Signal nor a LaunchGraph.
  Operation operation;
  // The nodes that must finish first, by index. Each is earlier in the list, and is named once.
  std::vector<uint32_t> after;
};

// One adapter's one context.
//
// One thread makes all calls, except that any thread may call LoadKernel and PinHostMemory. Calls
// do not wait for running kernels unless they say so. The caller keeps alive whatever queued
// operations use, and destroys nothing that is in use. Errors are RESOURCE_EXHAUSTED where memory
// or the like ran out, and ABORTED once the context is lost, after which only a new process can use
// the adapter.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const AdapterInfo& info() const = 0;
  const Traits& traits() const { return *info().traits; }
  virtual absl::StatusOr<MemoryInfo> QueryMemory() = 0;

  // Reserves device addresses, at `wanted` if that is free.
  virtual absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted,
                                                         uint64_t size_bytes) = 0;
  virtual void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) = 0;

  // Makes device memory of undefined content. It lives while any process holds the descriptor or
  // has it mapped.
  virtual absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) = 0;
  // Maps all of a slab, which another process may have made, at reserved addresses. Another
  // adapter of this back end may have made it too: FAILED_PRECONDITION if there is no path to it.
  virtual absl::Status MapSlab(const UniqueFd& slab, DeviceAddress address,
                               uint64_t size_bytes) = 0;
  virtual void UnmapSlab(DeviceAddress address, uint64_t size_bytes) = 0;

  // Lets operations and kernels address whole pages of host memory.
  virtual absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) = 0;
  // On a GPU this waits for all running kernels, and stalls every launch meanwhile.
  virtual void UnpinHostMemory(std::span<std::byte> memory) = 0;

  // Makes an image of undefined content. UNIMPLEMENTED unless info().texture_hardware, and where
  // the driver lacks a feature: sRGB needs 4 channels, and ROCm up to 7.2 has no mip levels.
  // Sizes beyond the hardware's (16,384 a side, and 2,048 layers, are safe) fail, and do no harm.
  virtual absl::StatusOr<ImageId> CreateImage(const ImageDescription& description) = 0;
  // Its textures go first. This waits for all running kernels.
  virtual void DestroyImage(ImageId image) = 0;
  // The texture shows whatever is copied to the image, before or afterwards. UNIMPLEMENTED if the
  // hardware cannot sample the image so: gfx90a has no linear filter for slices or layers.
  virtual absl::StatusOr<TextureId> CreateTexture(ImageId image, const Sampler& sampler) = 0;
  virtual void DestroyTexture(TextureId texture) = 0;

  // Loads what the compiler made for this architecture. On a GPU, both of these wait for all
  // running kernels, and loading stalls every launch meanwhile.
  virtual absl::StatusOr<KernelId> LoadKernel(std::string_view code) = 0;
  virtual void UnloadKernel(KernelId kernel) = 0;

  // A stream runs its operations in order, and never waits for another stream. `urgency` is -1, 0
  // or 1. A GPU starts the groups of more urgent streams first, and other adapters ignore it.
  virtual absl::StatusOr<StreamId> CreateStream(int urgency) = 0;
  virtual void DestroyStream(StreamId stream) = 0;
  // Copies `operation` and returns before it runs, while under 1,000 are unfinished on the stream.
  virtual absl::Status Enqueue(StreamId stream, const Operation& operation) = 0;
  // Fails if the context is lost. A lost context signals nothing more, so a waiter must ask.
  virtual absl::Status CheckStream(StreamId stream) = 0;

  // Stores operations for one LaunchGraph to run. Nodes with no path between them run in any
  // order, or at once. Two launches of one graph on different streams may or may not overlap.
  virtual absl::StatusOr<GraphId> CreateGraph(std::span<const GraphNode> nodes) = 0;
  // The same, for operations that run in order.
  absl::StatusOr<GraphId> CreateGraph(std::span<const Operation> operations) {
    std::vector<GraphNode> nodes;
    nodes.reserve(operations.size());
    for (uint32_t i = 0; i < operations.size(); ++i) {
      nodes.push_back({operations[i], i == 0 ? std::vector<uint32_t>{} : std::vector{i - 1}});
    }
    return CreateGraph(nodes);
  }
  // Replaces a Launch with another of the same kernel, or a RecordTimestamp with another. Launches
  // of the graph that are already queued keep what they had.
  virtual absl::Status UpdateGraph(GraphId graph, uint32_t node, const Operation& operation) = 0;
  virtual void DestroyGraph(GraphId graph) = 0;

  virtual absl::StatusOr<TimestampId> CreateTimestamp() = 0;
  virtual void DestroyTimestamp(TimestampId timestamp) = 0;
  // The time between two timestamps that their stream has passed, alone or in a graph.
  virtual absl::StatusOr<uint64_t> ElapsedNs(TimestampId start, TimestampId end) = 0;
};

// A kind of adapter.
struct Backend {
  std::string_view name;
  // Fails with the reason if the back end cannot be used on this machine.
  absl::StatusOr<std::vector<AdapterInfo>> (*list_adapters)();
  absl::StatusOr<std::unique_ptr<Driver>> (*open)(uint32_t ordinal);
  // The rest may be null.

  // For each device that `list_adapters` leaves out, its name and what it lacks.
  std::vector<std::string> (*list_unfit_devices)() = nullptr;
  // For a driver that compiles kernels itself. Call it before `open`, and before the process has a
  // second thread. The driver will then write only in `folder`, and read or run only that, the
  // system's libraries and the paths that are returned.
  std::vector<std::filesystem::path> (*keep_files_in)(const std::filesystem::path& folder) =
      nullptr;
};

}  // namespace kiln::backends
