// What the back ends whose slabs are host memory share.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backends/driver.h"

namespace kiln::backends {

// Their device addresses and ids are pointers.
template <typename T = void>
T* HostPointer(DeviceAddress address) {
  return reinterpret_cast<T*>(address);
}

// An id is its object's address, and owns the object.
template <typename Id, typename Object>
Id IdOf(std::unique_ptr<Object> object) {
  return Id{reinterpret_cast<uintptr_t>(object.release())};
}

template <typename Object, typename Id>
Object* ObjectOf(Id id) {
  return HostPointer<Object>(std::to_underlying(id));
}

// For a device that has no UUID of its own. It is the same on every start of this machine.
std::string UuidOnThisMachine(std::string_view device);

// The part of a Driver that keeps each slab in a memfd, mapped at its device address. It has no
// images, so textures are sampled in software.
class HostDriver : public Driver {
 public:
  const AdapterInfo& info() const final { return info_; }
  absl::StatusOr<MemoryInfo> QueryMemory() final;

  absl::StatusOr<DeviceAddress> ReserveAddresses(DeviceAddress wanted, uint64_t size_bytes) final;
  void ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) final;

  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) final;
  // These pin and unpin the slab.
  absl::Status MapSlab(const UniqueFd& slab, DeviceAddress address, uint64_t size_bytes) final;
  void UnmapSlab(DeviceAddress address, uint64_t size_bytes) final;

  absl::StatusOr<ImageId> CreateImage(const ImageDescription& description) final;
  void DestroyImage(ImageId /*image*/) final {}
  absl::StatusOr<TextureId> CreateTexture(ImageId image, const Sampler& sampler) final;
  void DestroyTexture(TextureId /*texture*/) final {}

 protected:
  explicit HostDriver(AdapterInfo info) : info_(std::move(info)) {}

 private:
  const AdapterInfo info_;
  uint64_t mapped_bytes_ = 0;
};

}  // namespace kiln::backends
