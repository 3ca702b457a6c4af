#pragma once

#include <bit>
#include <cstdint>
#include <iterator>
#include <map>

#include "backends/driver.h"

namespace kiln::backends {

// The vendor's reservations behind a driver's ranges of addresses. A range starts as one. Where a
// slab needs one to itself, the range is split around the slab, and the rest stays reserved.
//
// A vendor cannot split a reservation, so it is freed and its parts are reserved again. In that
// moment another thread could take them, though Linux places nothing where sessions' ranges lie.
template <typename Api>
class Reservations {
 public:
  explicit Reservations(const Api& api) : api_(api) {}

  // At `wanted` if that is free.
  absl::StatusOr<DeviceAddress> Reserve(DeviceAddress wanted, uint64_t size_bytes) {
    Pointer pointer = {};
    KILN_RETURN_IF_ERROR(api_.address_reserve(&pointer, size_bytes, kSlabGranularity,
                                              std::bit_cast<Pointer>(wanted), 0));
    const auto address = std::bit_cast<DeviceAddress>(pointer);
    ends_[address] = address + size_bytes;
    return address;
  }

  // Frees these addresses, where nothing may be mapped, and keeps those on either side.
  absl::Status Release(DeviceAddress address, uint64_t size_bytes) {
    const DeviceAddress end = address + size_bytes;
    while (true) {
      const auto after = ends_.lower_bound(end);
      if (after == ends_.begin() || std::prev(after)->second <= address) return absl::OkStatus();
      const auto [part, part_end] = *std::prev(after);
      KILN_RETURN_IF_ERROR(api_.address_free(std::bit_cast<Pointer>(part), part_end - part));
      ends_.erase(part);
      // What is lost here is missed only by a slab that is mapped there, which is then told.
      if (part < address) ReserveAt(part, address - part).IgnoreError();
      if (end < part_end) ReserveAt(end, part_end - end).IgnoreError();
    }
  }

  // Makes these addresses a reservation of their own, unless they are one.
  absl::Status Isolate(DeviceAddress address, uint64_t size_bytes) {
    const auto found = ends_.find(address);
    if (found != ends_.end() && found->second == address + size_bytes) return absl::OkStatus();
    return Renew(address, size_bytes);
  }

  // Makes them a new one in any case.
  absl::Status Renew(DeviceAddress address, uint64_t size_bytes) {
    KILN_RETURN_IF_ERROR(Release(address, size_bytes));
    return ReserveAt(address, size_bytes);
  }

 private:
  using Pointer = Api::Pointer;

  // A vendor takes the address as a hint, and gives another without saying so.
  absl::Status ReserveAt(DeviceAddress address, uint64_t size_bytes) {
    KILN_ASSIGN_OR_RETURN(const DeviceAddress given, Reserve(address, size_bytes));
    if (given == address) return absl::OkStatus();
    ends_.erase(given);
    api_.address_free(std::bit_cast<Pointer>(given), size_bytes).IgnoreError();
    return ResourceExhausted("{} cannot reserve {} bytes of addresses at {:#x}, which are taken",
                             Api::kName, size_bytes, address);
  }

  const Api& api_;
  // Of each reservation, by its first address.
  std::map<DeviceAddress, DeviceAddress> ends_;
};

}  // namespace kiln::backends
