#pragma once

#include <bit>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "backends/driver.h"
#include "backends/gpu/gpu_graph.h"
#include "backends/gpu/gpu_image.h"
#include "backends/gpu/gpu_kernel.h"
#include "backends/gpu/host_copies.h"
#include "backends/gpu/renewed_graph.h"
#include "backends/gpu/reservations.h"
#include "backends/gpu/slab_mapping.h"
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
    typename Api::Device device = {};
    KILN_RETURN_IF_ERROR(api.device_get(&device, driver->ordinal()));
    // The context lasts as long as the process.
    KILN_RETURN_IF_ERROR(api.primary_context_retain(&driver->context_, device));
    KILN_RETURN_IF_ERROR(api.context_set_current(driver->context_));
    return driver;
  }

  const AdapterInfo& info() const override { return info_; }

  absl::StatusOr<MemoryInfo> QueryMemory() override {
    MemoryInfo memory;
    KILN_RETURN_IF_ERROR(api_.memory_info(&memory.free_bytes, &memory.total_bytes));
    return memory;
  }

  absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted,
                                                 uint64_t size_bytes) override {
    return reservations_.Reserve(wanted, size_bytes);
  }

  void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) override {
    reservations_.Release(address, size_bytes).IgnoreError();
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
    if (Api::kReservesEachSlab) KILN_RETURN_IF_ERROR(reservations_.Isolate(address, size_bytes));
    return ImportAndMap(api_, ordinal(), slab, ToPointer(address), size_bytes);
  }

  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) override {
    api_.memory_unmap(ToPointer(address), size_bytes).IgnoreError();
    if (Api::kReservesEachSlab) reservations_.Renew(address, size_bytes).IgnoreError();
  }

  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    KILN_RETURN_IF_ERROR(api_.context_set_current(context_));  // This may be another thread.
    KILN_RETURN_IF_ERROR(
        api_.host_register(memory.data(), memory.size(), Api::kHostRegisterMapped));
    Pointer address = {};
    KILN_RETURN_IF_ERROR(api_.host_device_pointer(&address, memory.data(), 0));
    host_copies_.NotePinned(std::bit_cast<DeviceAddress>(address), memory.size());
    return std::bit_cast<DeviceAddress>(address);
  }

  void UnpinHostMemory(std::span<std::byte> memory) override {
    if (Pointer address = {}; api_.host_device_pointer(&address, memory.data(), 0).ok()) {
      host_copies_.NoteUnpinned(std::bit_cast<DeviceAddress>(address));
    }
    api_.host_unregister(memory.data()).IgnoreError();
  }

  absl::StatusOr<ImageId> CreateImage(const ImageDescription& description) override {
    if (!info_.texture_hardware) {
      return Unimplemented("{} has no texture hardware", info_.architecture);
    }
    return IdOf<ImageId>(Image::Create(api_, description));
  }

  void DestroyImage(ImageId image) override { delete std::bit_cast<Image*>(image); }

  absl::StatusOr<TextureId> CreateTexture(ImageId image, const Sampler& sampler) override {
    return std::bit_cast<Image*>(image)->CreateTexture(sampler);
  }

  void DestroyTexture(TextureId texture) override {
    api_.texture_destroy(std::bit_cast<typename Api::Texture>(texture)).IgnoreError();
  }

  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    KILN_RETURN_IF_ERROR(api_.context_set_current(context_));  // This may be another thread.
    return IdOf<KernelId>(Kernel::Load(api_, code));
  }

  void UnloadKernel(KernelId kernel) override { delete std::bit_cast<Kernel*>(kernel); }

  absl::StatusOr<StreamId> CreateStream(int urgency) override {
    Stream stream = {};
    // Lower numbers go first, and the driver clamps them to the device's range.
    const int priority = Api::kLeastPriority - 1 - urgency;
    KILN_RETURN_IF_ERROR(
        api_.stream_create_with_priority(&stream, Api::kNonBlockingStream, priority));
    return std::bit_cast<StreamId>(stream);
  }

  void DestroyStream(StreamId stream) override {
    host_copies_.Forget(stream);
    api_.stream_destroy(std::bit_cast<Stream>(stream)).IgnoreError();
  }

  absl::Status Enqueue(StreamId id, const Operation& operation) override {
    const auto stream = std::bit_cast<Stream>(id);
    return std::visit(
        Overloaded{
            [&](const Copy& copy) {
              if (host_copies_.Takes(copy)) return host_copies_.Enqueue(id, copy);
              return api_.Copy(ToPointer(copy.destination), ToPointer(copy.source), copy.size_bytes,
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
              return std::bit_cast<Graph*>(launch.graph)->Enqueue(stream);
            },
            [&](const Signal& signal) {
              return api_.write_value_64(stream, ToPointer(signal.destination), signal.value, 0);
            },
            [&](const RecordTimestamp& record) {
              return api_.event_record(std::bit_cast<Event>(record.timestamp), stream);
            },
            [&](const CopyToImage& copy) {
              const auto parameters = Image::Describe(copy);
              return api_.copy_3d(&parameters, stream);
            },
        },
        operation);
  }

  absl::Status CheckStream(StreamId stream) override {
    const absl::Status status = api_.stream_query(std::bit_cast<Stream>(stream));
    return absl::IsUnavailable(status) ? absl::OkStatus() : status;  // It is merely busy.
  }

  absl::StatusOr<GraphId> CreateGraph(std::span<const GraphNode> nodes) override {
    return IdOf<GraphId>(Graph::Create(api_, context_, nodes));
  }

  absl::Status UpdateGraph(GraphId graph, uint32_t node, const Operation& operation) override {
    return std::bit_cast<Graph*>(graph)->Update(node, operation);
  }

  void DestroyGraph(GraphId graph) override { delete std::bit_cast<Graph*>(graph); }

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
  using Graph = std::conditional_t<Api::kGraphUpdatesTakeMemory, RenewedGraph<Api>, GpuGraph<Api>>;
  using Image = GpuImage<Api>;
  using Kernel = GpuKernel<Api>;

  GpuDriver(const Api& api, AdapterInfo info) : api_(api), info_(std::move(info)) {}

  static Pointer ToPointer(DeviceAddress address) { return std::bit_cast<Pointer>(address); }
  int ordinal() const { return static_cast<int>(info_.ordinal); }

  // An id is its object's address, and owns the object.
  template <typename Id, typename Object>
  static absl::StatusOr<Id> IdOf(absl::StatusOr<std::unique_ptr<Object>> object) {
    if (!object.ok()) return object.status();
    return std::bit_cast<Id>(object->release());
  }

  absl::Status LaunchKernel(Stream stream, const Launch& launch) const {
    return Kernel::WithArguments(launch, [&](Api::Function function, void** arguments) {
      const auto [groups_x, groups_y, groups_z] = launch.groups;
      const auto [size_x, size_y, size_z] = launch.group_size;
      return api_.launch(function, groups_x, groups_y, groups_z, size_x, size_y, size_z, 0, stream,
                         nullptr, arguments);
    });
  }

  const Api& api_;
  AdapterInfo info_;
  Api::Context context_ = {};
  Reservations<Api> reservations_{api_};
  HostCopies host_copies_{*this};
};

}  // namespace kiln::backends
