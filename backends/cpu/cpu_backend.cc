#include <chrono>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#include <gnu/libc-version.h>
#include <oneapi/tbb/info.h>
#include <sys/utsname.h>

#include "backends/cpu/cpu_kernel.h"
#include "backends/cpu/cpu_stream.h"
#include "backends/host/host_driver.h"
#include "backends/registry.h"
#include "base/host_memory.h"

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

// The host as an adapter. Its compute units are the cores that this process may use.
AdapterInfo DescribeProcessor() {
  const std::string name = ProcessorName();
  utsname system = {};
  uname(&system);
  return {.traits = &kCpuTraits,
          .backend = std::string(kCpuTraits.name),
          .name = name,
          .uuid = "CPU-" + UuidOnThisMachine(name),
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

class CpuDriver final : public HostDriver {
 public:
  CpuDriver() : HostDriver(DescribeProcessor()) {}

  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    return reinterpret_cast<DeviceAddress>(memory.data());
  }
  void UnpinHostMemory(std::span<std::byte> /*memory*/) override {}

  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CpuKernel> kernel, CpuKernel::Load(code));
    return IdOf<KernelId>(std::move(kernel));
  }
  void UnloadKernel(KernelId kernel) override { delete ObjectOf<CpuKernel>(kernel); }

  absl::StatusOr<StreamId> CreateStream(int urgency) override {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<CpuStream> stream, CpuStream::Create(urgency));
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
