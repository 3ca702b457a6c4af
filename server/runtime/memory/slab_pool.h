#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include "backends/driver.h"
#include "base/unique_fd.h"
#include "server/runtime/memory/heap.h"
#include "server/runtime/memory/range_allocator.h"

namespace kiln::runtime {

// One session's share of a heap: blocks, carved from slabs that lie in its own range of
// places. Slabs can be handed to another process, so their contents can outlive this one, and
// mapping them does not wait for other sessions' kernels as a plain free would.
class SlabPool {
 public:
  using Range = RangeAllocator::Range;

  static constexpr uint64_t kAddressRangeBytes = uint64_t{256} << 30;
  static constexpr uint64_t kBlockAlignment = 256;
  // Slabs double up to this size, to spare descriptors. A larger block has a slab of its own.
  static constexpr uint64_t kLargestSharedSlabBytes = 256 << 20;

  // What the pool's owner attaches to a slab.
  struct SlabToken {
    uint64_t number = 0;
    // Ends just before the slab is unmapped.
    std::shared_ptr<void> keeper;
  };

  struct Slab {
    Range range;
    // Where kernels find its first byte.
    backends::DeviceAddress address = 0;
    UniqueFd memory;
    SlabToken token;
    // Its blocks, and any hold from Options::on_fresh_slab or AdoptSlab.
    uint64_t holders = 0;
  };

  struct Options {
    // Where the range of places should start.
    backends::DeviceAddress wanted_address = 0;
    // Empty slabs beyond this many bytes go back to the driver.
    uint64_t keep_bytes = 2 * kLargestSharedSlabBytes;
    // The most that its slabs and what it borrows take together.
    uint64_t limit_bytes = kAddressRangeBytes;
    // A literal, for errors.
    std::string_view owner = "this session";
    // Is given each new slab before it is mapped.
    std::function<absl::StatusOr<SlabToken>(Range, const UniqueFd&)> on_new_slab;
    // Is given it once it is mapped, before any block is carved from it. It stays while the pointer
    // does.
    std::function<void(std::shared_ptr<const Slab>)> on_fresh_slab;
    // Is given each new value of pooled_bytes.
    std::function<void(uint64_t)> on_resize;
  };

  // All blocks must be freed before the pool is destroyed.
  static absl::StatusOr<std::unique_ptr<SlabPool>> Create(Heap& heap, Options options);
  ~SlabPool();

  backends::DeviceAddress first_address() const { return first_address_; }
  uint64_t used_bytes() const { return used_bytes_; }
  uint64_t pooled_bytes() const { return pooled_bytes_; }
  uint64_t borrowed_bytes() const { return borrowed_bytes_; }
  uint64_t peak_used_bytes() const { return peak_used_bytes_; }
  uint64_t empty_bytes() const { return empty_bytes_; }
  uint64_t keep_bytes() const { return options_.keep_bytes; }
  // The most that it could hold, were it alone on its heap.
  uint64_t limit_bytes() const {
    return std::min({budget().limit_bytes, options_.limit_bytes, kAddressRangeBytes});
  }
  uint64_t block_count() const { return block_count_; }
  uint64_t slab_count() const { return slabs_.size(); }
  // Whether, since the last call, it has run out and asked other workers to make room.
  bool TakeHasAskedOthers() { return std::exchange(has_asked_others_, false); }
  Heap& heap() const { return heap_; }
  const Heap::Budget& budget() const { return heap_.budget(); }

  // See Options. It takes effect at the next Free or Trim.
  void set_keep_bytes(uint64_t bytes) { options_.keep_bytes = bytes; }
  // Gives empty slabs back to the driver, until at most `keep_bytes` of them are left.
  void Trim(uint64_t keep_bytes);

  // The size of the slab that Allocate would add; 0 if it needs none, or may not have one that
  // large.
  uint64_t SlabBytesFor(uint64_t size_bytes);
  // A block of undefined content. Free it only once no stream can touch it any more.
  absl::StatusOr<Range> Allocate(uint64_t size_bytes);
  void Free(Range block);
  const Slab& SlabOf(Range block) const {
    return std::prev(slabs_.upper_bound(block.address))->second;
  }

  // Counts bytes of another pool against this one's limit, for as long as the result lives.
  absl::StatusOr<std::shared_ptr<void>> Borrow(uint64_t size_bytes);

  // These put back what an earlier process had: each slab, then the blocks in it. Until those are
  // claimed a slab looks empty, so it stays for as long as the result does.
  absl::StatusOr<std::shared_ptr<const Slab>> AdoptSlab(Range range, UniqueFd memory,
                                                        SlabToken token);
  // The same for a slab that it has already; or else null.
  std::shared_ptr<const Slab> FindSlab(backends::DeviceAddress address) {
    return slabs_.contains(address) ? HoldOn(address) : nullptr;
  }
  absl::StatusOr<Range> Claim(backends::DeviceAddress address, uint64_t size_bytes);

 private:
  SlabPool(Heap& heap, Options options, backends::DeviceAddress first_address);

  bool IsWithinLimit(uint64_t more_bytes) const {
    return pooled_bytes_ + borrowed_bytes_ + more_bytes <= options_.limit_bytes;
  }
  uint64_t NextSlabBytes(uint64_t block_bytes) const;
  // If it succeeds, the block is worth trying again.
  absl::Status Grow(uint64_t block_bytes);
  absl::Status AddSlab(uint64_t size_bytes);
  // The slab's addresses have been taken from `free_addresses_`.
  absl::Status MapSlab(Range range, UniqueFd memory, SlabToken token);
  Range Use(Range block);
  std::shared_ptr<const Slab> HoldOn(backends::DeviceAddress slab);
  void Hold(backends::DeviceAddress slab);
  void LetGo(backends::DeviceAddress slab);

  Heap& heap_;
  Options options_;
  backends::DeviceAddress first_address_;
  RangeAllocator free_addresses_;
  RangeAllocator free_blocks_;
  std::map<backends::DeviceAddress, Slab> slabs_;
  std::set<backends::DeviceAddress> empty_slabs_;
  uint64_t empty_bytes_ = 0;
  uint64_t used_bytes_ = 0;
  uint64_t peak_used_bytes_ = 0;
  uint64_t block_count_ = 0;
  uint64_t pooled_bytes_ = 0;
  uint64_t borrowed_bytes_ = 0;
  bool has_asked_others_ = false;
};

}  // namespace kiln::runtime
