#include "server/runtime/memory/heap.h"

#include <utility>

#include <unistd.h>

#include "base/host_memory.h"
#include "base/shed_pages.h"

namespace kiln::runtime {

absl::StatusOr<std::shared_ptr<void>> Heap::Budget::Reserve(uint64_t bytes) {
  others.announce(held_bytes + bytes);
  std::shared_ptr<void> reservation(nullptr,
                                    [this](void* /*none*/) { others.announce(held_bytes); });
  KILN_RETURN_IF_ERROR(others.check(bytes));
  return reservation;
}

HostHeap::HostHeap(backends::Driver& driver, uint64_t limit_bytes)
    : Heap(driver, limit_bytes != 0 ? limit_bytes : HostMemoryBytes() / 2) {}

HostHeap::~HostHeap() {
  pinned_.clear();
  offered_.reset();
  UnpinRetired();
}

absl::StatusOr<UniqueFd> HostHeap::CreateSlab(uint64_t size_bytes) {
  // An adapter may never be idle, and then a stall is better than hoarding the host's memory.
  constexpr uint64_t kMostRetiredBytes = 512 << 20;
  if (retired_bytes_ > kMostRetiredBytes ||
      budget_.held_bytes + retired_bytes_ + size_bytes > budget_.limit_bytes) {
    UnpinRetired();
  }
  if (offered_ && offered_->pages->size_bytes() == size_bytes) return offered_->memory.Duplicate();
  offered_.reset();
  return CreateSharedMemory("kiln-host-slab", size_bytes);
}

absl::StatusOr<backends::DeviceAddress> HostHeap::MapSlab(const UniqueFd& slab, uint64_t /*place*/,
                                                          uint64_t /*size_bytes*/) {
  std::optional<PinnedSlab> pinned = std::exchange(offered_, std::nullopt);
  if (!pinned) {
    KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(slab));
    KILN_ASSIGN_OR_RETURN(pinned, Pin(std::move(mapping)));
  }
  pinned_.emplace(pinned->address, std::move(pinned->pages));
  return pinned->address;
}

absl::StatusOr<HostHeap::PinnedSlab> HostHeap::Prepare(uint64_t size_bytes) {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory, CreateSharedMemory("kiln-host-slab", size_bytes));
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  // Making the pages is most of what pinning costs, and the driver would hold its locks meanwhile.
  const uint64_t page_bytes = sysconf(_SC_PAGESIZE);
  for (uint64_t at = 0; at < size_bytes; at += page_bytes) mapping.data()[at] = {};
  KILN_ASSIGN_OR_RETURN(PinnedSlab slab, Pin(std::move(mapping)));
  slab.memory = std::move(memory);
  return slab;
}

absl::StatusOr<HostHeap::PinnedSlab> HostHeap::Pin(Mapping mapping) {
  KILN_ASSIGN_OR_RETURN(const backends::DeviceAddress address,
                        driver_.PinHostMemory({mapping.data(), mapping.size_bytes()}));
  const auto retire = [this](Mapping* pages) {
    const std::unique_ptr<Mapping> owned(pages);
    const std::scoped_lock lock(retired_mutex_);
    retired_bytes_ += owned->size_bytes();
    retired_.push_back(std::move(*owned));
  };
  return PinnedSlab{.pages = Pages(new Mapping(std::move(mapping)), retire), .address = address};
}

void HostHeap::UnpinRetired() {
  const std::scoped_lock lock(retired_mutex_);
  for (const Mapping& slab : retired_) {
    driver_.UnpinHostMemory({slab.data(), slab.size_bytes()});
    ShedPages({slab.data(), slab.size_bytes()});
  }
  retired_.clear();
  retired_bytes_ = 0;
}

}  // namespace kiln::runtime
