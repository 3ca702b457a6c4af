#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "backends/driver.h"

namespace kiln::runtime {

// How often each of a Driver's calls was made. Enqueue counts under its operation's name.
using DriverCalls = std::map<std::string_view, uint64_t>;

// Passes each call on to another driver, and counts it.
class CountingDriver final : public backends::Driver {
 public:
  explicit CountingDriver(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  DriverCalls calls() const;

  const backends::AdapterInfo& info() const override { return driver_->info(); }
  absl::StatusOr<backends::MemoryInfo> QueryMemory() override {
    return Count("QueryMemory").QueryMemory();
  }

  absl::StatusOr<backends::DeviceAddress> ReserveAddresses(backends::DeviceAddress wanted,
                                                           uint64_t size_bytes) override {
    return Count("ReserveAddresses").ReserveAddresses(wanted, size_bytes);
  }
  void ReleaseAddresses(backends::DeviceAddress address, uint64_t size_bytes) override {
    Count("ReleaseAddresses").ReleaseAddresses(address, size_bytes);
  }
  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override {
    return Count("CreateSlab").CreateSlab(size_bytes);
  }
  absl::Status MapSlab(const UniqueFd& slab, backends::DeviceAddress address,
                       uint64_t size_bytes) override {
    return Count("MapSlab").MapSlab(slab, address, size_bytes);
  }
  void UnmapSlab(backends::DeviceAddress address, uint64_t size_bytes) override {
    Count("UnmapSlab").UnmapSlab(address, size_bytes);
  }
  absl::StatusOr<backends::DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    return Count("PinHostMemory").PinHostMemory(memory);
  }
  void UnpinHostMemory(std::span<std::byte> memory) override {
    Count("UnpinHostMemory").UnpinHostMemory(memory);
  }
  absl::StatusOr<backends::ImageId> CreateImage(
      const backends::ImageDescription& description) override {
    return Count("CreateImage").CreateImage(description);
  }
  void DestroyImage(backends::ImageId image) override { Count("DestroyImage").DestroyImage(image); }
  absl::StatusOr<backends::TextureId> CreateTexture(backends::ImageId image,
                                                    const backends::Sampler& sampler) override {
    return Count("CreateTexture").CreateTexture(image, sampler);
  }
  void DestroyTexture(backends::TextureId texture) override {
    Count("DestroyTexture").DestroyTexture(texture);
  }
  absl::StatusOr<backends::KernelId> LoadKernel(std::string_view code) override {
    ++kernel_loads_;
    return driver_->LoadKernel(code);
  }
  void UnloadKernel(backends::KernelId kernel) override {
    Count("UnloadKernel").UnloadKernel(kernel);
  }
  absl::StatusOr<backends::StreamId> CreateStream() override {
    return Count("CreateStream").CreateStream();
  }
  void DestroyStream(backends::StreamId stream) override {
    Count("DestroyStream").DestroyStream(stream);
  }
  absl::Status Enqueue(backends::StreamId stream, const backends::Operation& operation) override {
    ++operations_[operation.index()];
    return driver_->Enqueue(stream, operation);
  }
  absl::Status CheckStream(backends::StreamId stream) override {
    return Count("CheckStream").CheckStream(stream);
  }
  using Driver::CreateGraph;
  absl::StatusOr<backends::GraphId> CreateGraph(
      std::span<const backends::GraphNode> nodes) override {
    return Count("CreateGraph").CreateGraph(nodes);
  }
  absl::Status UpdateGraph(backends::GraphId graph, uint32_t node,
                           const backends::Operation& operation) override {
    return Count("UpdateGraph").UpdateGraph(graph, node, operation);
  }
  void DestroyGraph(backends::GraphId graph) override { Count("DestroyGraph").DestroyGraph(graph); }
  absl::StatusOr<backends::TimestampId> CreateTimestamp() override {
    return Count("CreateTimestamp").CreateTimestamp();
  }
  void DestroyTimestamp(backends::TimestampId timestamp) override {
    Count("DestroyTimestamp").DestroyTimestamp(timestamp);
  }
  absl::StatusOr<uint64_t> ElapsedNs(backends::TimestampId start,
                                     backends::TimestampId end) override {
    return Count("ElapsedNs").ElapsedNs(start, end);
  }

 private:
  Driver& Count(std::string_view call) {
    ++calls_[call];
    return *driver_;
  }

  std::unique_ptr<Driver> driver_;
  DriverCalls calls_;
  // Apart from the map: one is the hot path, and the other is called from other threads.
  std::array<uint64_t, std::variant_size_v<backends::Operation>> operations_ = {};
  std::atomic<uint64_t> kernel_loads_ = 0;
};

inline DriverCalls CountingDriver::calls() const {
  static constexpr std::array<std::string_view, std::variant_size_v<backends::Operation>> kNames = {
      "Copy", "Fill", "Launch", "LaunchGraph", "Signal", "RecordTimestamp", "CopyToImage"};
  DriverCalls calls = calls_;
  for (size_t i = 0; i < kNames.size(); ++i) calls[kNames[i]] = operations_[i];
  calls["LoadKernel"] = kernel_loads_;
  return calls;
}

}  // namespace kiln::runtime
