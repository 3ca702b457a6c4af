#include "backends/host/host_driver.h"

#include <algorithm>
#include <fstream>

#include <sys/mman.h>

#include "base/byte_range.h"
#include "base/crypto.h"
#include "base/shared_memory.h"
#include "base/shed_pages.h"

namespace kiln::backends {
namespace {

// What the host could give without swapping, by the kernel's estimate.
absl::StatusOr<uint64_t> AvailableHostBytes() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word;) {
    if (uint64_t kibibytes = 0; word == "MemAvailable:" && file >> kibibytes)
      return kibibytes << 10;
  }
  return Internal("/proc/meminfo does not give MemAvailable");
}

void* MapInaccessible(DeviceAddress address, uint64_t size_bytes, int flags) {
  return mmap(HostPointer(address), size_bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

std::span<std::byte> BytesAt(DeviceAddress address, uint64_t size_bytes) {
  return {HostPointer<std::byte>(address), size_bytes};
}

}  // namespace

// The machine's id is hashed, since it is not to be published.
std::string UuidOnThisMachine(std::string_view device) {
  std::string machine_id;
  std::ifstream("/etc/machine-id") >> machine_id;
  std::string digits = Sha256(Format("kiln {} {}", machine_id, device)).substr(0, 32);
  for (const size_t dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  return digits;
}

absl::StatusOr<MemoryInfo> HostDriver::QueryMemory() {
  KILN_ASSIGN_OR_RETURN(const uint64_t available_bytes, AvailableHostBytes());
  return MemoryInfo{.free_bytes = std::min(available_bytes, info_.memory_bytes),
                    .total_bytes = info_.memory_bytes};
}

absl::StatusOr<DeviceAddress> HostDriver::ReserveAddresses(DeviceAddress wanted,
                                                           uint64_t size_bytes) {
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

void HostDriver::ReleaseAddresses(DeviceAddress address, uint64_t size_bytes) {
  if (size_bytes > 0) munmap(HostPointer(address), size_bytes);
}

absl::StatusOr<UniqueFd> HostDriver::CreateSlab(uint64_t size_bytes) {
  // Linux would promise any size, and kill a process when the pages are touched.
  if (size_bytes > info_.memory_bytes || mapped_bytes_ > info_.memory_bytes - size_bytes) {
    return ResourceExhausted("{} bytes do not fit the host's {}, of which {} are in use",
                             size_bytes, info_.memory_bytes, mapped_bytes_);
  }
  return CreateSharedMemory("kiln-slab", size_bytes);
}

absl::Status HostDriver::MapSlab(const UniqueFd& slab, DeviceAddress address, uint64_t size_bytes) {
  if (mmap(HostPointer(address), size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
           slab.get(), 0) == MAP_FAILED) {
    return SystemError("cannot map a slab of {} bytes", size_bytes);
  }
  if (const auto pinned = PinHostMemory(BytesAt(address, size_bytes)); !pinned.ok()) {
    MapInaccessible(address, size_bytes, MAP_FIXED);
    return pinned.status();
  }
  mapped_bytes_ += size_bytes;
  return absl::OkStatus();
}

void HostDriver::UnmapSlab(DeviceAddress address, uint64_t size_bytes) {
  UnpinHostMemory(BytesAt(address, size_bytes));
  ShedPages(BytesAt(address, size_bytes));
  MapInaccessible(address, size_bytes, MAP_FIXED);
  mapped_bytes_ -= size_bytes;
}

absl::StatusOr<ImageId> HostDriver::CreateImage(const ImageDescription& /*description*/) {
  return Unimplemented("{}:{} has no texture hardware", info_.backend, info_.ordinal);
}

absl::StatusOr<TextureId> HostDriver::CreateTexture(ImageId /*image*/, const Sampler& /*sampler*/) {
  return CreateImage({}).status();
}

}  // namespace kiln::backends
