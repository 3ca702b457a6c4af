#include "server/runtime/memory/slab_pool.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/byte_range.h"

namespace kiln::runtime {
namespace {

using backends::kSlabGranularity;

// An unmapped gap follows each slab, so that no block spans two and stray pointers tend to fault.
SlabPool::Range WithGap(SlabPool::Range slab) {
  return {slab.address, slab.size + kSlabGranularity};
}

uint64_t BlockBytes(uint64_t size_bytes) {
  return RoundUp(std::max<uint64_t>(size_bytes, 1), SlabPool::kBlockAlignment);
}

std::string LimitFlag(const Heap& heap, bool of_session) {
  return Format("--{}{}-limit", of_session ? "session-" : "", heap.name_in_flags());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SlabPool>> SlabPool::Create(Heap& heap, Options options) {
  KILN_ASSIGN_OR_RETURN(const backends::DeviceAddress address,
                        heap.ReservePlaces(options.wanted_address, kAddressRangeBytes));
  return std::unique_ptr<SlabPool>(new SlabPool(heap, std::move(options), address));
}

SlabPool::SlabPool(Heap& heap, Options options, backends::DeviceAddress first_address)
    : heap_(heap), options_(std::move(options)), first_address_(first_address) {
  free_addresses_.Free({first_address, kAddressRangeBytes});
  heap_.budget().pools.push_back(this);
}

SlabPool::~SlabPool() {
  std::erase(heap_.budget().pools, this);
  Trim(0);
  heap_.ReleasePlaces(first_address_, kAddressRangeBytes);
}

absl::StatusOr<SlabPool::Range> SlabPool::Allocate(uint64_t size_bytes) {
  if (const uint64_t limit = limit_bytes(); size_bytes > limit) {
    return ResourceExhausted("out of {}: the limit is {} bytes ({})", heap_.name(), limit,
                             LimitFlag(heap_, /*of_session=*/limit < heap_.budget().limit_bytes));
  }
  const uint64_t block_bytes = BlockBytes(size_bytes);
  while (true) {
    if (const std::optional<uint64_t> address = free_blocks_.Allocate(block_bytes)) {
      return Use({*address, block_bytes});
    }
    KILN_RETURN_IF_ERROR(Grow(block_bytes));
  }
}

absl::StatusOr<std::shared_ptr<void>> SlabPool::Borrow(uint64_t size_bytes) {
  if (!IsWithinLimit(size_bytes)) Trim(0);
  if (!IsWithinLimit(size_bytes)) {
    return ResourceExhausted(
        "out of {}: {} has {} bytes, and {} more would pass its limit of {} ({})", heap_.name(),
        options_.owner, pooled_bytes_ + borrowed_bytes_, size_bytes, options_.limit_bytes,
        LimitFlag(heap_, /*of_session=*/true));
  }
  borrowed_bytes_ += size_bytes;
  return std::shared_ptr<void>(
      this, [size_bytes](SlabPool* pool) { pool->borrowed_bytes_ -= size_bytes; });
}

absl::StatusOr<SlabPool::Range> SlabPool::Claim(backends::DeviceAddress address,
                                                uint64_t size_bytes) {
  const Range block = {address, BlockBytes(size_bytes)};
  if (!free_blocks_.Claim(block)) return Internal("the block at {:#x} is not free", address);
  return Use(block);
}

SlabPool::Range SlabPool::Use(Range block) {
  Hold(SlabOf(block).range.address);
  used_bytes_ += block.size;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  ++block_count_;
  return block;
}

void SlabPool::Free(Range block) {
  used_bytes_ -= block.size;
  --block_count_;
  free_blocks_.Free(block);
  LetGo(SlabOf(block).range.address);
}

std::shared_ptr<const SlabPool::Slab> SlabPool::HoldOn(backends::DeviceAddress slab) {
  Hold(slab);
  return {&slabs_.at(slab), [this, slab](const Slab* /*held*/) { LetGo(slab); }};
}

void SlabPool::Hold(backends::DeviceAddress slab) {
  Slab& held = slabs_.at(slab);
  if (held.holders++ != 0) return;
  empty_slabs_.erase(slab);
  empty_bytes_ -= held.range.size;
}

void SlabPool::LetGo(backends::DeviceAddress slab) {
  Slab& held = slabs_.at(slab);
  if (--held.holders != 0) return;
  empty_slabs_.insert(slab);
  empty_bytes_ += held.range.size;
  Trim(options_.keep_bytes);
}

uint64_t SlabPool::SlabBytesFor(uint64_t size_bytes) {
  const uint64_t block_bytes = BlockBytes(std::min(size_bytes, kAddressRangeBytes));
  if (const std::optional<uint64_t> address = free_blocks_.Allocate(block_bytes)) {
    free_blocks_.Free({*address, block_bytes});
    return 0;
  }
  const uint64_t slab_bytes = NextSlabBytes(block_bytes);
  const bool allowed = budget().held_bytes + slab_bytes <= budget().limit_bytes &&
                       IsWithinLimit(slab_bytes) && heap_.budget().Reserve(slab_bytes).ok();
  return allowed ? slab_bytes : 0;
}

uint64_t SlabPool::NextSlabBytes(uint64_t block_bytes) const {
  const uint64_t doubled = std::min(std::bit_ceil(pooled_bytes_), kLargestSharedSlabBytes);
  return std::max(RoundUp(block_bytes, kSlabGranularity), doubled);
}

absl::Status SlabPool::Grow(uint64_t block_bytes) {
  if (AddSlab(NextSlabBytes(block_bytes)).ok()) return absl::OkStatus();
  const uint64_t least = RoundUp(block_bytes, kSlabGranularity);
  // This session's own limit may be what stands in the way, and then others need give up nothing.
  Trim(0);
  if (!IsWithinLimit(least)) return AddSlab(least);
  for (SlabPool* pool : heap_.budget().pools) pool->Trim(0);
  if (AddSlab(least).ok() || heap_.budget().evict()) return absl::OkStatus();
  heap_.budget().reclaim();
  absl::Status status = AddSlab(least);
  has_asked_others_ = absl::IsResourceExhausted(status) && heap_.budget().others.ask_to_trim();
  return status;
}

absl::Status SlabPool::AddSlab(uint64_t size_bytes) {
  Heap::Budget& budget = heap_.budget();
  const auto out_of_memory = [&](std::string_view cause) {
    return ResourceExhausted("out of {}: {} of {} bytes are taken, {} by {}{}", heap_.name(),
                             budget.held_bytes, budget.limit_bytes, pooled_bytes_ + borrowed_bytes_,
                             options_.owner, cause);
  };
  if (budget.held_bytes + size_bytes > budget.limit_bytes) {
    return out_of_memory(Format(" ({})", LimitFlag(heap_, /*of_session=*/false)));
  }
  if (!IsWithinLimit(size_bytes)) {
    return out_of_memory(Format(", whose own limit is {} ({})", options_.limit_bytes,
                                LimitFlag(heap_, /*of_session=*/true)));
  }
  const absl::StatusOr<std::shared_ptr<void>> reservation = budget.Reserve(size_bytes);
  if (!reservation.ok()) return InContext(Format("out of {}", heap_.name()), reservation.status());
  absl::StatusOr<UniqueFd> memory = heap_.CreateSlab(size_bytes);
  if (absl::IsResourceExhausted(memory.status())) {
    return out_of_memory(Format(", and the driver says: {}", memory.status().message()));
  }
  KILN_RETURN_IF_ERROR(memory.status());
  const std::optional<uint64_t> address = free_addresses_.Allocate(WithGap({0, size_bytes}).size);
  if (!address) return out_of_memory(", whose addresses have run out");

  const Range range = {*address, size_bytes};
  absl::StatusOr<SlabToken> token =
      options_.on_new_slab ? options_.on_new_slab(range, *memory) : SlabToken();
  if (!token.ok()) {
    free_addresses_.Free(WithGap(range));
    return token.status();
  }
  KILN_RETURN_IF_ERROR(MapSlab(range, *std::move(memory), *std::move(token)));
  if (options_.on_fresh_slab) options_.on_fresh_slab(HoldOn(range.address));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const SlabPool::Slab>> SlabPool::AdoptSlab(Range range,
                                                                          UniqueFd memory,
                                                                          SlabToken token) {
  if (!free_addresses_.Claim(WithGap(range))) {
    return Internal("the slab at {:#x} is not within the session's free addresses", range.address);
  }
  KILN_RETURN_IF_ERROR(MapSlab(range, std::move(memory), std::move(token)));
  return HoldOn(range.address);
}

absl::Status SlabPool::MapSlab(Range range, UniqueFd memory, SlabToken token) {
  const absl::StatusOr<backends::DeviceAddress> address =
      heap_.MapSlab(memory, range.address, range.size);
  if (!address.ok()) {
    free_addresses_.Free(WithGap(range));
    return address.status();
  }
  slabs_[range.address] = {range, *address, std::move(memory), std::move(token)};
  free_blocks_.Free(range);
  empty_slabs_.insert(range.address);
  empty_bytes_ += range.size;
  pooled_bytes_ += range.size;
  heap_.budget().Hold(range.size);
  if (options_.on_resize) options_.on_resize(pooled_bytes_);
  return absl::OkStatus();
}

void SlabPool::Trim(uint64_t keep_bytes) {
  while (empty_bytes_ > keep_bytes) {
    // Later slabs are larger, so this gives back the most memory for one call.
    const backends::DeviceAddress address =
        empty_slabs_.extract(std::prev(empty_slabs_.end())).value();
    Slab slab = std::move(slabs_.extract(address).mapped());
    const Range range = slab.range;
    slab.token = {};
    free_blocks_.Claim(range);
    heap_.UnmapSlab(slab.address, range.size);
    free_addresses_.Free(WithGap(range));
    empty_bytes_ -= range.size;
    pooled_bytes_ -= range.size;
    heap_.budget().LetGo(range.size);
    if (options_.on_resize) options_.on_resize(pooled_bytes_);
  }
}

}  // namespace kiln::runtime
