#include "server/runtime/heap.h"

#include <utility>

#include <unistd.h>

#include "base/host_memory.h"
#include "base/shed_pages.h"

namespace kiln::runtime {

absl::StatusOr<HostHeap::ReadySlab> HostHeap::ReadySlab::Make(uint64_t size_bytes) {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory, CreateSharedMemory("kiln-host-slab", size_bytes));
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  const uint64_t page_bytes = sysconf(_SC_PAGESIZE);
  for (uint64_t at = 0; at < size_bytes; at += page_bytes) mapping.data()[at] = {};
  return ReadySlab{std::move(memory), std::move(mapping)};
}

HostHeap::HostHeap(backends::Driver& driver, uint64_t limit_bytes)
    : Heap(driver, limit_bytes != 0 ? limit_bytes : HostMemoryBytes() / 2) {}

absl::StatusOr<UniqueFd> HostHeap::CreateSlab(uint64_t size_bytes) {
  // An adapter may never be idle, and then a stall is better than hoarding the host's memory.
  constexpr uint64_t kMostRetiredBytes = 512 << 20;
  if (retired_bytes_ > kMostRetiredBytes ||
      budget_.held_bytes + retired_bytes_ + size_bytes > budget_.limit_bytes) {
    UnpinRetired();
  }
  if (offered_ && offered_->mapping.size_bytes() == size_bytes) return offered_->memory.Duplicate();
  offered_.reset();
  return CreateSharedMemory("kiln-host-slab", size_bytes);
}

absl::StatusOr<backends::DeviceAddress> HostHeap::MapSlab(const UniqueFd& slab, uint64_t /*place*/,
                                                          uint64_t size_bytes) {
  KILN_ASSIGN_OR_RETURN(Mapping mapping, offered_ ? std::move(std::exchange(offered_, {})->mapping)
                                                  : Mapping::Of(slab));
  KILN_ASSIGN_OR_RETURN(const backends::DeviceAddress address,
                        driver_.PinHostMemory({mapping.data(), size_bytes}));
  pinned_.emplace(address, std::move(mapping));
  return address;
}

void HostHeap::UnmapSlab(backends::DeviceAddress address, uint64_t size_bytes) {
  retired_.push_back(std::move(pinned_.extract(address).mapped()));
  retired_bytes_ += size_bytes;
}

void HostHeap::UnpinRetired() {
  for (const Mapping& slab : retired_) {
    driver_.UnpinHostMemory({slab.data(), slab.size_bytes()});
    ShedPages({slab.data(), slab.size_bytes()});
  }
  retired_.clear();
  retired_bytes_ = 0;
}

}  // namespace kiln::runtime
