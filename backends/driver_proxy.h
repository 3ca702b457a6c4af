#pragma once

#include <memory>
#include <utility>

#include "backends/driver.h"

namespace kiln::backends {

// Passes each call on to another driver, by way of `Derived::Intercept(name, call, arguments...)`,
// which returns what `call()` does. That runs on the caller's thread, so two may run at once.
template <typename Derived>
class DriverProxy : public Driver {
 public:
  const AdapterInfo& info() const override { return driver_->info(); }
  using Driver::CreateGraph;

#define KILN_FORWARD(call, ...)            \
  (static_cast<Derived*>(this)->Intercept( \
      #call, [&] { return driver_->call(__VA_ARGS__); } __VA_OPT__(, ) __VA_ARGS__))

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
  absl::StatusOr<StreamId> CreateStream(int urgency) override {
    return KILN_FORWARD(CreateStream, urgency);
  }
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
  friend Derived;

  explicit DriverProxy(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  std::unique_ptr<Driver> driver_;
};

}  // namespace kiln::backends
