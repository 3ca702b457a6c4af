#include "backends/logging_driver.h"

#include <string>
#include <type_traits>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

namespace kiln::backends {
namespace {

// Numbers are in hexadecimal, since most are addresses, handles and their sizes.
std::string Text(uint64_t number) { return Format("{:#x}", number); }

template <typename Id>
  requires std::is_enum_v<Id>
std::string Text(Id id) {
  return Text(std::to_underlying(id));
}

std::string Text(const std::array<uint32_t, 3>& size) { return absl::StrJoin(size, "x"); }
std::string Text(const UniqueFd& file) { return Format("fd {}", file.get()); }
std::string Text(std::string_view code) { return Format("{} bytes of code", code.size()); }

std::string Text(std::span<std::byte> memory) {
  return Format("{}, {}", static_cast<const void*>(memory.data()), Text(memory.size()));
}

std::string Text(const MemoryInfo& memory) {
  return Format("{} free of {}", Text(memory.free_bytes), Text(memory.total_bytes));
}

std::string Text(const ImageDescription& image) {
  return Format("shape {}, size {}, {} levels, type {}, {} channels", Text(image.shape),
                Text(image.size), image.levels, Text(image.type), image.channels);
}

std::string Text(const Sampler& sampler) {
  const auto [u, v, w] = sampler.address_modes;
  return Format("filters {} {}, address modes {} {} {}", Text(sampler.filter),
                Text(sampler.mip_filter), Text(u), Text(v), Text(w));
}

std::string Text(const Copy& copy) {
  return Format("Copy {} bytes from {} to {}", Text(copy.size_bytes), Text(copy.source),
                Text(copy.destination));
}

std::string Text(const Fill& fill) {
  return Format("Fill {} elements of {} bytes at {} with {}", Text(fill.count), fill.element_bytes,
                Text(fill.destination), Text(fill.value));
}

std::string Text(const Launch& launch) {
  const std::string_view bytes(reinterpret_cast<const char*>(launch.arguments.data()),
                               launch.arguments.size());
  return Format("Launch {} as {} groups of {} with {}", Text(launch.kernel), Text(launch.groups),
                Text(launch.group_size), absl::BytesToHexString(bytes));
}

std::string Text(const LaunchGraph& launch) { return "LaunchGraph " + Text(launch.graph); }

std::string Text(const Signal& signal) {
  return Format("Signal {} at {}", Text(signal.value), Text(signal.destination));
}

std::string Text(const RecordTimestamp& record) {
  return "RecordTimestamp " + Text(record.timestamp);
}

std::string Text(const CopyToImage& copy) {
  return Format("CopyToImage {} level {}{} from {}", Text(copy.image), copy.level,
                copy.layer ? Format(" layer {}", *copy.layer) : "", Text(copy.source));
}

std::string Text(const Operation& operation) {
  return std::visit([](const auto& alternative) { return Text(alternative); }, operation);
}

std::string Text(std::span<const GraphNode> nodes) {
  return absl::StrJoin(nodes, "; ", [](std::string* text, const GraphNode& node) {
    *text += Format("{} after [{}]", Text(node.operation), absl::StrJoin(node.after, " "));
  });
}

std::string Text(const absl::Status& status) { return status.ToString(); }

template <typename Value>
std::string Text(const absl::StatusOr<Value>& result) {
  return result.ok() ? Text(*result) : Text(result.status());
}

class LoggingDriver final : public Driver {
 public:
  LoggingDriver(std::unique_ptr<Driver> driver, std::function<void(std::string_view)> log)
      : driver_(std::move(driver)), log_(std::move(log)) {}

  const AdapterInfo& info() const override { return driver_->info(); }

#define KILN_FORWARD(call, ...) \
  Log(#call, [&] { return driver_->call(__VA_ARGS__); } __VA_OPT__(, ) __VA_ARGS__)

  absl::StatusOr<MemoryInfo> QueryMemory() override { return KILN_FORWARD(QueryMemory); }
  absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted,
                                                 uint64_t size_bytes) override {
    return KILN_FORWARD(ReserveAddresses, wanted, size_bytes);
  }
  void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) override {
    KILN_FORWARD(ReleaseAddresses, address, size_bytes);
  }
  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override {
    return KILN_FORWARD(CreateSlab, size_bytes);
  }
  absl::Status MapSlab(const UniqueFd& slab, DeviceAddress address, uint64_t size_bytes) override {
    return KILN_FORWARD(MapSlab, slab, address, size_bytes);
  }
  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) override {
    KILN_FORWARD(UnmapSlab, address, size_bytes);
  }
  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    return KILN_FORWARD(PinHostMemory, memory);
  }
  void UnpinHostMemory(std::span<std::byte> memory) override {
    KILN_FORWARD(UnpinHostMemory, memory);
  }
  absl::StatusOr<ImageId> CreateImage(const ImageDescription& description) override {
    return KILN_FORWARD(CreateImage, description);
  }
  void DestroyImage(ImageId image) override { KILN_FORWARD(DestroyImage, image); }
  absl::StatusOr<TextureId> CreateTexture(ImageId image, const Sampler& sampler) override {
    return KILN_FORWARD(CreateTexture, image, sampler);
  }
  void DestroyTexture(TextureId texture) override { KILN_FORWARD(DestroyTexture, texture); }
  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    return KILN_FORWARD(LoadKernel, code);
  }
  void UnloadKernel(KernelId kernel) override { KILN_FORWARD(UnloadKernel, kernel); }
  absl::StatusOr<StreamId> CreateStream() override { return KILN_FORWARD(CreateStream); }
  void DestroyStream(StreamId stream) override { KILN_FORWARD(DestroyStream, stream); }
  absl::Status Enqueue(StreamId stream, const Operation& operation) override {
    return KILN_FORWARD(Enqueue, stream, operation);
  }
  absl::Status CheckStream(StreamId stream) override { return KILN_FORWARD(CheckStream, stream); }
  absl::StatusOr<GraphId> CreateGraph(std::span<const GraphNode> nodes) override {
    return KILN_FORWARD(CreateGraph, nodes);
  }
  absl::Status UpdateGraph(GraphId graph, uint32_t node, const Operation& operation) override {
    return KILN_FORWARD(UpdateGraph, graph, node, operation);
  }
  void DestroyGraph(GraphId graph) override { KILN_FORWARD(DestroyGraph, graph); }
  absl::StatusOr<TimestampId> CreateTimestamp() override { return KILN_FORWARD(CreateTimestamp); }
  void DestroyTimestamp(TimestampId timestamp) override {
    KILN_FORWARD(DestroyTimestamp, timestamp);
  }
  absl::StatusOr<uint64_t> ElapsedNs(TimestampId start, TimestampId end) override {
    return KILN_FORWARD(ElapsedNs, start, end);
  }

#undef KILN_FORWARD

 private:
  template <typename Function>
  std::invoke_result_t<Function> Log(std::string_view name, const Function& call,
                                     const auto&... arguments) {
    const std::array<std::string, sizeof...(arguments)> texts = {Text(arguments)...};
    const std::string line = Format("{}({})", name, absl::StrJoin(texts, ", "));
    if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
      call();
      log_(line);
    } else {
      auto result = call();
      log_(Format("{} = {}", line, Text(result)));
      return result;
    }
  }

  std::unique_ptr<Driver> driver_;
  std::function<void(std::string_view)> log_;
};

}  // namespace

std::unique_ptr<Driver> WithCallLog(std::unique_ptr<Driver> driver,
                                    std::function<void(std::string_view line)> log) {
  return std::make_unique<LoggingDriver>(std::move(driver), std::move(log));
}

}  // namespace kiln::backends
