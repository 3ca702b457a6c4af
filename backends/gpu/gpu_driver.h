#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "backends/driver.h"
#include "backends/gpu/slab_mapping.h"
#include "backends/launch_abi.h"
#include "base/overloaded.h"

namespace kiln::backends {

// The Driver of every GPU. `Api` is a vendor's table of types, constants and calls, which holds no
// logic: backends/cuda/cuda_api.h is the model. The table must outlive the driver.
//
// Failures to destroy are ignored: they mean a lost context, which CheckStream reports.
template <typename Api>
class GpuDriver final : public Driver {
 public:
  static absl::StatusOr<std::unique_ptr<Driver>> Open(const Api& api, AdapterInfo info) {
    auto driver = std::unique_ptr<GpuDriver>(new GpuDriver(api, std::move(info)));
    KILN_RETURN_IF_ERROR(api.device_get(&driver->device_, driver->ordinal()));
    // The context lasts as long as the process.
    KILN_RETURN_IF_ERROR(api.primary_context_retain(&driver->context_, driver->device_));
    KILN_RETURN_IF_ERROR(api.context_set_current(driver->context_));
    KILN_ASSIGN_OR_RETURN(driver->capture_stream_, driver->CreateStream());
    return driver;
  }

  const AdapterInfo& info() const override { return info_; }

  absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted,
                                                 uint64_t size_bytes) override {
    Pointer address = {};
    KILN_RETURN_IF_ERROR(
        api_.address_reserve(&address, size_bytes, kSlabGranularity, ToPointer(wanted), 0));
    return std::bit_cast<DeviceAddress>(address);
  }

  void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) override {
    api_.address_free(ToPointer(address), size_bytes).IgnoreError();
  }

  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override {
    const auto properties = Api::ExportableMemory(ordinal());
    typename Api::Memory memory = {};
    KILN_RETURN_IF_ERROR(api_.memory_create(&memory, size_bytes, &properties, 0));
    const absl::Cleanup release = [&] { api_.memory_release(memory).IgnoreError(); };
    int fd = -1;
    KILN_RETURN_IF_ERROR(api_.memory_export(&fd, memory, Api::kFileDescriptorHandle, 0));
    // The copy is close-on-exec, so that compiler children do not keep the memory alive.
    return UniqueFd(fd).Duplicate();
  }

  absl::Status MapSlab(const UniqueFd& slab, DeviceAddress address, uint64_t size_bytes) override {
    return ImportAndMap(api_, ordinal(), slab, ToPointer(address), size_bytes);
  }

  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) override {
    api_.memory_unmap(ToPointer(address), size_bytes).IgnoreError();
  }

  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    KILN_RETURN_IF_ERROR(
        api_.host_register(memory.data(), memory.size(), Api::kHostRegisterMapped));
    Pointer address = {};
    KILN_RETURN_IF_ERROR(api_.host_device_pointer(&address, memory.data(), 0));
    return std::bit_cast<DeviceAddress>(address);
  }

  void UnpinHostMemory(std::span<std::byte> memory) override {
    api_.host_unregister(memory.data()).IgnoreError();
  }

  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    KILN_RETURN_IF_ERROR(api_.context_set_current(context_));  // This may be another thread.
    auto kernel = std::make_unique<Kernel>();
    KILN_RETURN_IF_ERROR(api_.module_load(&kernel->module, code.data()));
    absl::Status status = api_.module_function(&kernel->function, kernel->module, kKernelSymbol);
    const auto id = std::bit_cast<KernelId>(kernel.release());
    if (status.ok()) return id;
    UnloadKernel(id);
    return status;
  }

  void UnloadKernel(KernelId id) override {
    const std::unique_ptr<Kernel> kernel(std::bit_cast<Kernel*>(id));
    api_.module_unload(kernel->module).IgnoreError();
  }

  absl::StatusOr<StreamId> CreateStream() override {
    Stream stream = {};
    KILN_RETURN_IF_ERROR(api_.stream_create(&stream, Api::kNonBlockingStream));
    return std::bit_cast<StreamId>(stream);
  }

  void DestroyStream(StreamId stream) override {
    api_.stream_destroy(std::bit_cast<Stream>(stream)).IgnoreError();
  }

  absl::Status Enqueue(StreamId id, const Operation& operation) override {
    const auto stream = std::bit_cast<Stream>(id);
    return std::visit(
        Overloaded{
            [&](const Copy& copy) {
              return api_.copy(ToPointer(copy.destination), ToPointer(copy.source), copy.size_bytes,
                               stream);
            },
            [&](const Fill& fill) {
              const Pointer destination = ToPointer(fill.destination);
              return fill.element_bytes == 1
                         ? api_.fill_8(destination, fill.value, fill.count, stream)
                         : api_.fill_32(destination, fill.value, fill.count, stream);
            },
            [&](const Launch& launch) { return LaunchKernel(stream, launch); },
            [&](const LaunchGraph& launch) {
              return api_.graph_launch(std::bit_cast<GraphExec>(launch.graph), stream);
            },
            [&](const Signal& signal) {
              return api_.write_value_64(stream, ToPointer(signal.destination), signal.value, 0);
            },
            [&](const RecordTimestamp& record) {
              return api_.event_record(std::bit_cast<Event>(record.timestamp), stream);
            },
        },
        operation);
  }

  absl::Status CheckStream(StreamId stream) override {
    return api_.stream_query(std::bit_cast<Stream>(stream));
  }

  absl::StatusOr<GraphId> CreateGraph(std::span<const Operation> operations) override {
    // In the thread-local mode, a module that loads on another thread does not spoil the capture.
    const auto stream = std::bit_cast<Stream>(capture_stream_);
    KILN_RETURN_IF_ERROR(api_.capture_begin(stream, Api::kThreadLocalCapture));
    absl::Status status;
    for (const Operation& operation : operations) {
      if (status.ok()) status = Enqueue(capture_stream_, operation);
    }
    typename Api::Graph graph = {};
    status.Update(api_.capture_end(stream, &graph));  // A spoiled capture must still be ended.
    GraphExec executable = {};
    if (status.ok()) status = api_.graph_instantiate(&executable, graph, 0);
    if (graph != nullptr) api_.graph_destroy(graph).IgnoreError();
    if (!status.ok()) return status;
    return std::bit_cast<GraphId>(executable);
  }

  void DestroyGraph(GraphId graph) override {
    api_.graph_exec_destroy(std::bit_cast<GraphExec>(graph)).IgnoreError();
  }

  absl::StatusOr<TimestampId> CreateTimestamp() override {
    Event event = {};
    KILN_RETURN_IF_ERROR(api_.event_create(&event, 0));
    return std::bit_cast<TimestampId>(event);
  }

  void DestroyTimestamp(TimestampId timestamp) override {
    api_.event_destroy(std::bit_cast<Event>(timestamp)).IgnoreError();
  }

  absl::StatusOr<uint64_t> ElapsedNs(TimestampId start, TimestampId end) override {
    float milliseconds = 0;
    KILN_RETURN_IF_ERROR(
        api_.event_elapsed(&milliseconds, std::bit_cast<Event>(start), std::bit_cast<Event>(end)));
    return std::llround(milliseconds * 1e6);
  }

 private:
  using Pointer = Api::Pointer;
  using Stream = Api::Stream;
  using Event = Api::Event;
  using GraphExec = Api::GraphExec;

  struct Kernel {
    Api::Module module = {};
    Api::Function function = {};
  };

  GpuDriver(const Api& api, AdapterInfo info) : api_(api), info_(std::move(info)) {}

  static Pointer ToPointer(DeviceAddress address) { return std::bit_cast<Pointer>(address); }
  int ordinal() const { return static_cast<int>(info_.ordinal); }

  absl::Status LaunchKernel(Stream stream, const Launch& launch) const {
    size_t size_bytes = launch.arguments.size();
    auto extra = Api::ArgumentBuffer(const_cast<std::byte*>(launch.arguments.data()), &size_bytes);
    const auto& [groups_x, groups_y, groups_z] = launch.groups;
    const auto& [size_x, size_y, size_z] = launch.group_size;
    return api_.launch(std::bit_cast<Kernel*>(launch.kernel)->function, groups_x, groups_y,
                       groups_z, size_x, size_y, size_z, 0, stream, nullptr, extra.data());
  }

  const Api& api_;
  AdapterInfo info_;
  Api::Device device_ = {};
  Api::Context context_ = {};
  StreamId capture_stream_ = {};
};

}  // namespace kiln::backends
