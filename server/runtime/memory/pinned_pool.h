#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/driver.h"
#include "base/shared_memory.h"

namespace kiln::runtime {

// Equal blocks of host memory that the device can address. It grows and never shrinks, since
// unpinning stalls every session. It must outlive its blocks.
class PinnedPool {
 public:
  struct Memory {
    std::span<std::byte> bytes;
    backends::DeviceAddress address = 0;

    // Its first 8 bytes, for values that the device stores while the host looks.
    std::atomic_ref<uint64_t> word() const {
      return std::atomic_ref(*reinterpret_cast<uint64_t*>(bytes.data()));
    }
  };

  struct GiveBack {
    PinnedPool* pool;
    void operator()(const Memory* memory) const { pool->free_.push_back(memory); }
  };
  using Block = std::unique_ptr<const Memory, GiveBack>;

  // Gives pages of shared memory that outlive the pool.
  using Source = std::function<absl::StatusOr<std::span<std::byte>>(size_t size_bytes)>;

  // A chunk, which is pinned at once, is a whole number of pages. Without a source, the pool makes
  // its own.
  PinnedPool(backends::Driver& driver, size_t block_bytes, size_t blocks_per_chunk,
             Source source = nullptr)
      : driver_(driver),
        block_bytes_(block_bytes),
        blocks_per_chunk_(blocks_per_chunk),
        source_(std::move(source)) {}
  PinnedPool(const PinnedPool&) = delete;
  PinnedPool& operator=(const PinnedPool&) = delete;
  ~PinnedPool();

  // The block's first word is zero.
  absl::StatusOr<Block> Take();
  size_t taken_blocks() const { return (chunks_.size() * blocks_per_chunk_) - free_.size(); }

 private:
  struct Chunk {
    std::optional<Mapping> mapping;
    std::span<std::byte> bytes;
    std::vector<Memory> blocks;
  };

  absl::Status Grow();

  backends::Driver& driver_;
  size_t block_bytes_;
  size_t blocks_per_chunk_;
  Source source_;
  std::vector<Chunk> chunks_;
  std::vector<const Memory*> free_;
};

}  // namespace kiln::runtime
