#include "backends/client/client_gpu.h"

#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <absl/base/no_destructor.h>
#include <absl/cleanup/cleanup.h>

#include "backends/client/client_streams.h"
#include "backends/cuda/cuda_api.h"
#include "backends/gpu/slab_mapping.h"
#include "backends/hip/hip_api.h"
#include "base/fork.h"

namespace kiln::backends {
namespace {

// A driver's threads do not survive a fork, so its calls may hang in the child.
absl::Status CheckNotForked() {
  static const OwningProcess kFirstUser;
  if (kFirstUser.is_this_one()) return absl::OkStatus();
  return FailedPrecondition(
      "this process cannot use a GPU's driver, because it is a fork of process {}, which had "
      "loaded it. Start it by spawning instead",
      kFirstUser.id());
}

template <typename Api>
absl::StatusOr<const Api*> LoadApi() {
  KILN_RETURN_IF_ERROR(CheckNotForked());
  absl::StatusOr<const Api*> api = Api::Load();
  if (api.ok()) return api;
  return FailedPrecondition(
      "this process cannot use {}: {}. It needs the driver, a device that {} allows, and not to be "
      "a fork of a process that has used the GPU",
      Api::kName, api.status().message(), Api::kVisibleDevices);
}

template <typename Api>
class VendorGpu final : public ClientGpu {
 public:
  static absl::StatusOr<const ClientGpu*> Open(std::string_view uuid) {
    KILN_ASSIGN_OR_RETURN(const Api* api, LoadApi<Api>());
    int count = 0;
    KILN_RETURN_IF_ERROR(api->device_count(&count));
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      typename Api::Device device = {};
      KILN_RETURN_IF_ERROR(api->device_get(&device, ordinal));
      KILN_ASSIGN_OR_RETURN(const std::string candidate, api->Uuid(device));
      if (candidate == uuid) return Open(ordinal);
    }
    return FailedPrecondition("adapter {} is not among the {} that this process can see: check {}",
                              uuid, count, Api::kVisibleDevices);
  }

  static absl::StatusOr<const ClientGpu*> Open(int ordinal) {
    KILN_ASSIGN_OR_RETURN(const Api* api, LoadApi<Api>());
    static absl::NoDestructor<std::map<int, std::unique_ptr<VendorGpu>>> gpus;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (const auto found = gpus->find(ordinal); found != gpus->end()) return found->second.get();
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<VendorGpu> gpu, Create(*api, ordinal));
    return gpus->emplace(ordinal, std::move(gpu)).first->second.get();
  }

  int ordinal() const override { return ordinal_; }
  std::string_view uuid() const override { return uuid_; }

  absl::StatusOr<DeviceAddress> MapSlab(const UniqueFd& slab, uint64_t size_bytes) const override {
    Pointer address = {};
    KILN_RETURN_IF_ERROR(BesideCaptures([&] {
      // A framework may have brought another version than the daemon's.
      KILN_RETURN_IF_ERROR(InContext("this process cannot map a buffer", api_.CheckVersion()));
      KILN_RETURN_IF_ERROR(
          api_.address_reserve(&address, size_bytes, kSlabGranularity, Pointer{}, 0));
      absl::Status status = ImportAndMap(api_, ordinal_, slab, address, size_bytes);
      if (!status.ok()) api_.address_free(address, size_bytes).IgnoreError();
      return status;
    }));
    return std::bit_cast<DeviceAddress>(address);
  }

  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) const override {
    BesideCaptures([&] {
      KILN_RETURN_IF_ERROR(api_.memory_unmap(std::bit_cast<Pointer>(address), size_bytes));
      return api_.address_free(std::bit_cast<Pointer>(address), size_bytes);
    }).IgnoreError();
  }

  absl::Status Synchronize() const override {
    KILN_RETURN_IF_ERROR(CheckNotForked());
    std::unique_lock lock(mutex_);
    auto retired = std::exchange(retired_, {});
    lock.unlock();
    absl::Status status = WithContext([&] {
      // Asking about the legacy stream fails during a capture, and unlike waiting does not spoil
      // it.
      typename Api::CaptureStatus capture = {};
      KILN_RETURN_IF_ERROR(api_.capture_status(nullptr, &capture));
      return api_.context_synchronize();
    });
    if (status.ok()) return status;
    for (std::shared_ptr<const void>& object : retired) Retire(std::move(object));
    return status;
  }

  void Retire(std::shared_ptr<const void> object) const override {
    const std::scoped_lock lock(mutex_);
    retired_.push_back(std::move(object));
  }

  absl::StatusOr<std::shared_ptr<const void>> Pin(std::shared_ptr<Mapping> memory) const override {
    KILN_RETURN_IF_ERROR(BesideCaptures([&] {
      return api_.host_register(memory->data(), memory->size_bytes(), Api::kHostRegisterMapped);
    }));
    std::byte* const data = memory->data();
    std::shared_ptr<const void> pinned(data, [this, memory = std::move(memory)](std::byte* first) {
      BesideCaptures([&] { return api_.host_unregister(first); }).IgnoreError();
    });
    return std::shared_ptr<const void>(
        data, [this, pinned = std::move(pinned)](auto*) mutable { Retire(std::move(pinned)); });
  }

  absl::StatusOr<bool> IsCapturing(void* stream) const override {
    typename Api::CaptureStatus capture = {};
    KILN_RETURN_IF_ERROR(WithContext(
        [&] { return api_.capture_status(static_cast<Api::Stream>(stream), &capture); }));
    if (capture == Api::kNotCapturing) return false;
    if (Api::kCapturesWaits) return true;
    return FailedPrecondition("a wait for Kiln cannot be part of a {} graph capture", Api::kName);
  }

  absl::Status OnCapturedGraphEnd(void* stream, std::function<void()> callback) const override {
    return WithContext([&] {
      return backends::OnCapturedGraphEnd(api_, static_cast<Api::Stream>(stream),
                                          std::move(callback));
    });
  }

  absl::Status HoldStream(void* stream, const StreamWait& wait) const override {
    return WithContext(
        [&] { return backends::HoldStream(api_, static_cast<Api::Stream>(stream), wait); });
  }

  absl::Status CopyOn(void* stream, std::span<const Copy> copies) const override {
    if (copies.empty()) return absl::OkStatus();
    return WithContext([&] { return Issue(static_cast<Api::Stream>(stream), copies); });
  }

  absl::Status Run(std::span<const Copy> copies) const override {
    return BesideCaptures([&] {
      absl::Status status = Issue(stream_, copies);
      // After a failure too, since the caller may then free what the earlier copies use.
      status.Update(api_.stream_synchronize(stream_));
      return status;
    });
  }

 private:
  using Pointer = Api::Pointer;

  static absl::StatusOr<std::unique_ptr<VendorGpu>> Create(const Api& api, int ordinal) {
    int count = 0;
    KILN_RETURN_IF_ERROR(api.device_count(&count));
    if (ordinal < 0 || ordinal >= count) {
      return FailedPrecondition("{} device {} is not among the {} that this process can see",
                                Api::kName, ordinal, count);
    }
    std::unique_ptr<VendorGpu> gpu(new VendorGpu(api, ordinal));
    typename Api::Device device = {};
    KILN_RETURN_IF_ERROR(api.device_get(&device, ordinal));
    KILN_ASSIGN_OR_RETURN(gpu->uuid_, api.Uuid(device));
    KILN_RETURN_IF_ERROR(api.primary_context_retain(&gpu->context_, device));
    KILN_RETURN_IF_ERROR(gpu->BesideCaptures(
        [&] { return api.stream_create(&gpu->stream_, Api::kNonBlockingStream); }));
    return gpu;
  }

  VendorGpu(const Api& api, int ordinal) : api_(api), ordinal_(ordinal) {}

  absl::Status WithContext(const auto& calls) const {
    KILN_RETURN_IF_ERROR(CheckNotForked());
    // Not a push and a pop, because HIP's pop leaves the device as it was pushed.
    typename Api::Context previous = {};
    KILN_RETURN_IF_ERROR(api_.context_get_current(&previous));
    KILN_RETURN_IF_ERROR(api_.context_set_current(context_));
    const absl::Cleanup restore = [&] { api_.context_set_current(previous).IgnoreError(); };
    return calls();
  }

  // The same for calls that no stream orders, and that a capture under way would take for misuse.
  absl::Status BesideCaptures(const auto& calls) const {
    return WithContext([&] { return IgnoringCaptures(api_, calls); });
  }

  absl::Status Issue(Api::Stream stream, std::span<const Copy> copies) const {
    for (const Copy& copy : copies) {
      KILN_RETURN_IF_ERROR(api_.Copy(std::bit_cast<Pointer>(copy.destination),
                                     std::bit_cast<Pointer>(copy.source), copy.size_bytes, stream));
    }
    return absl::OkStatus();
  }

  const Api& api_;
  const int ordinal_;
  std::string uuid_;
  Api::Context context_ = {};
  Api::Stream stream_ = {};
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const void>> retired_;
};

absl::StatusOr<const ClientGpu*> OpenIn(std::string_view backend, auto uuid_or_ordinal) {
  if (backend == CudaApi::kTraits.name) return VendorGpu<CudaApi>::Open(uuid_or_ordinal);
  if (backend == HipApi::kTraits.name) return VendorGpu<HipApi>::Open(uuid_or_ordinal);
  return InvalidArgument("back end '{}' has no GPUs", backend);
}

}  // namespace

absl::StatusOr<const ClientGpu*> ClientGpu::Open(std::string_view backend, std::string_view uuid) {
  return OpenIn(backend, uuid);
}

absl::StatusOr<const ClientGpu*> ClientGpu::Open(std::string_view backend, int ordinal) {
  return OpenIn(backend, ordinal);
}

}  // namespace kiln::backends
