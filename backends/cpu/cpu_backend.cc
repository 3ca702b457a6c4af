#include <algorithm>
#include <chrono>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#include <gnu/libc-version.h>
#include <oneapi/tbb/info.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "backends/cpu/cpu_kernel.h"
#include "backends/cpu/cpu_stream.h"
#include "backends/registry.h"
#include "base/byte_range.h"
#include "base/crypto.h"
#include "base/host_memory.h"
#include "base/shared_memory.h"
#include "base/shed_pages.h"

namespace kiln::backends {
namespace {

std::string ProcessorName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "x86-64 processor";
}

// The same on every start. The machine's id is hashed, since it is not to be published.
std::string Uuid(const std::string& processor_name) {
  std::string machine_id;
  std::ifstream("/etc/machine-id") >> machine_id;
  std::string digits = Sha256(Format("kiln {} {}", machine_id, processor_name)).substr(0, 32);
  for (const size_t dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  return "CPU-" + digits;
}

// What the host could give without swapping, by the kernel's estimate.
absl::StatusOr<uint64_t> AvailableHostBytes() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word;) {
    if (uint64_t kibibytes = 0; word == "MemAvailable:" && file >> kibibytes)
      return kibibytes << 10;
  }
  return Internal("/proc/meminfo does not give MemAvailable");
}

// The host as an adapter. Its compute units are the cores that this process may use.
AdapterInfo DescribeProcessor() {
  const std::string name = ProcessorName();
  utsname system = {};
  uname(&system);
  return {.traits = &kCpuTraits,
          .backend = std::string(kCpuTraits.name),
          .name = name,
          .uuid = Uuid(name),
          .memory_bytes = HostMemoryBytes(),
          .compute_units = static_cast<uint32_t>(tbb::info::default_concurrency()),
          .integrated = true,
          .wave_size = cpu_abi::kWaveSize,
          .max_threads_per_group = kMaxGroupThreads,
          .architecture = "x86_64",
          .api_version = Format("glibc {}", gnu_get_libc_version()),
          .driver_version = Format("Linux {}", system.release),
          .is_gpu = false};
}

void* MapInaccessible(DeviceAddress address, uint64_t size_bytes, int flags) {
  return mmap(HostPointer(address), size_bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

// An id is its object's address, and owns the object.
template <typename Id, typename Object>
Id IdOf(std::unique_ptr<Object> object) {
  return Id{reinterpret_cast<uintptr_t>(object.release())};
}

class CpuDriver final : public Driver {
 public:
  const AdapterInfo& info() const override { return info_; }

  absl::StatusOr<MemoryInfo> QueryMemory() override {
    KILN_ASSIGN_OR_RETURN(const uint64_t available_bytes, AvailableHostBytes());
    return MemoryInfo{.free_bytes = std::min(available_bytes, info_.memory_bytes),
                      .total_bytes = info_.memory_bytes};
  }

  absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted,
                                                 uint64_t size_bytes) override {
    // The kernel takes `wanted` as a hint. Its own choice is aligned only to a page, so a second
    // try has room to spare.
    for (const uint64_t spare : {uint64_t{0}, kSlabGranularity}) {
      void* mapping = MapInaccessible(wanted, size_bytes + spare, 0);
      if (mapping == MAP_FAILED) break;
      const auto start = reinterpret_cast<DeviceAddress>(mapping);
      const DeviceAddress aligned = RoundUp(start, kSlabGranularity);
      if (aligned - start <= spare) {
        ReleaseAddresses(start, aligned - start);
        ReleaseAddresses(aligned + size_bytes, spare - (aligned - start));
        return aligned;
      }
      ReleaseAddresses(start, size_bytes);
    }
    return SystemError("cannot reserve {} bytes of addresses", size_bytes);
  }

  void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) override {
    if (size_bytes > 0) munmap(HostPointer(address), size_bytes);
  }

  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override {
    // Linux would promise any size, and kill a process when the pages are touched.
    if (size_bytes > info_.memory_bytes || mapped_bytes_ > info_.memory_bytes - size_bytes) {
      return ResourceExhausted("{} bytes do not fit the host's {}, of which {} are in use",
                               size_bytes, info_.memory_bytes, mapped_bytes_);
    }
    return CreateSharedMemory("kiln-slab", size_bytes);
  }

  absl::Status MapSlab(const UniqueFd& slab, DeviceAddress address, uint64_t size_bytes) override {
    if (mmap(HostPointer(address), size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             slab.get(), 0) == MAP_FAILED) {
      return SystemError("cannot map a slab of {} bytes", size_bytes);
    }
    mapped_bytes_ += size_bytes;
    return absl::OkStatus();
  }

  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) override {
    ShedPages({static_cast<std::byte*>(HostPointer(address)), size_bytes});
    MapInaccessible(address, size_bytes, MAP_FIXED);
    mapped_bytes_ -= size_bytes;
  }

  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    return reinterpret_cast<DeviceAddress>(memory.data());
  }
  void UnpinHostMemory(std::span<std::byte> /*memory*/) override {}

  absl::StatusOr<ImageId> CreateImage(const ImageDescription& /*description*/) override {
    return Unimplemented("the CPU has no texture hardware");
  }
  void DestroyImage(ImageId /*image*/) override {}
  absl::StatusOr<TextureId> CreateTexture(ImageId /*image*/, const Sampler& /*sampler*/) override {
    return Unimplemented("the CPU has no texture hardware");
  }
  void DestroyTexture(TextureId /*texture*/) override {}

  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CpuKernel> kernel, CpuKernel::Load(code));
    return IdOf<KernelId>(std::move(kernel));
  }
  void UnloadKernel(KernelId kernel) override { delete ObjectOf<CpuKernel>(kernel); }

  absl::StatusOr<StreamId> CreateStream() override {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CpuStream> stream, CpuStream::Create());
    return IdOf<StreamId>(std::move(stream));
  }
  void DestroyStream(StreamId stream) override { delete ObjectOf<CpuStream>(stream); }

  absl::Status Enqueue(StreamId stream, const Operation& operation) override {
    ObjectOf<CpuStream>(stream)->Enqueue(operation);
    return absl::OkStatus();
  }

  // A kernel that faults takes the process with it, so no context is ever lost.
  absl::Status CheckStream(StreamId /*stream*/) override { return absl::OkStatus(); }

  absl::StatusOr<GraphId> CreateGraph(std::span<const GraphNode> nodes) override {
    return IdOf<GraphId>(std::make_unique<CpuGraph>(nodes));
  }
  absl::Status UpdateGraph(GraphId graph, uint32_t node, const Operation& operation) override {
    ObjectOf<CpuGraph>(graph)->Update(node, operation);
    return absl::OkStatus();
  }
  void DestroyGraph(GraphId graph) override { delete ObjectOf<CpuGraph>(graph); }

  absl::StatusOr<TimestampId> CreateTimestamp() override {
    return IdOf<TimestampId>(std::make_unique<CpuTimestamp>());
  }
  void DestroyTimestamp(TimestampId timestamp) override {
    delete ObjectOf<CpuTimestamp>(timestamp);
  }

  absl::StatusOr<uint64_t> ElapsedNs(TimestampId start, TimestampId end) override {
    return std::chrono::nanoseconds(*ObjectOf<CpuTimestamp>(end) - *ObjectOf<CpuTimestamp>(start))
        .count();
  }

 private:
  const AdapterInfo info_ = DescribeProcessor();
  uint64_t mapped_bytes_ = 0;
};

absl::StatusOr<std::vector<AdapterInfo>> ListAdapters() { return std::vector{DescribeProcessor()}; }

absl::StatusOr<std::unique_ptr<Driver>> Open(uint32_t ordinal) {
  if (ordinal != 0) return NotFound("there is no adapter cpu:{}, only cpu:0", ordinal);
  return std::make_unique<CpuDriver>();
}

}  // namespace

Backend CpuBackend() {
  return {.name = kCpuTraits.name, .list_adapters = ListAdapters, .open = Open};
}

}  // namespace kiln::backends
