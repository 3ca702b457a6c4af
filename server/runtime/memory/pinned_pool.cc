#include "server/runtime/memory/pinned_pool.h"

#include <utility>

namespace kiln::runtime {

PinnedPool::~PinnedPool() {
  for (const Chunk& chunk : chunks_) driver_.UnpinHostMemory(chunk.bytes);
}

absl::StatusOr<PinnedPool::Block> PinnedPool::Take() {
  if (free_.empty()) KILN_RETURN_IF_ERROR(Grow());
  Block block(free_.back(), GiveBack{this});
  free_.pop_back();
  block->word().store(0, std::memory_order_relaxed);
  return block;
}

absl::Status PinnedPool::Grow() {
  const size_t chunk_bytes = block_bytes_ * blocks_per_chunk_;
  std::optional<Mapping> mapping;
  std::span<std::byte> bytes;
  if (source_) {
    KILN_ASSIGN_OR_RETURN(bytes, source_(chunk_bytes));
  } else {
    KILN_ASSIGN_OR_RETURN(const UniqueFd memory, CreateSharedMemory("kiln-pinned", chunk_bytes));
    KILN_ASSIGN_OR_RETURN(mapping, Mapping::Of(memory));
    bytes = {mapping->data(), chunk_bytes};
  }
  KILN_ASSIGN_OR_RETURN(const backends::DeviceAddress address, driver_.PinHostMemory(bytes));

  Chunk& chunk = chunks_.emplace_back(std::move(mapping), bytes);
  for (size_t offset = 0; offset < bytes.size(); offset += block_bytes_) {
    chunk.blocks.push_back({bytes.subspan(offset, block_bytes_), address + offset});
  }
  for (const Memory& block : chunk.blocks) free_.push_back(&block);
  return absl::OkStatus();
}

}  // namespace kiln::runtime
