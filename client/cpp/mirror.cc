#include "client/cpp/mirror.h"

#include <algorithm>
#include <vector>

#include "client/cpp/transfer.h"

namespace kiln {

Mirror::~Mirror() {
  for (const Chunk& chunk : coming_) link_.Abandon(chunk.request);
}

absl::Status Mirror::Push(std::span<std::byte> part, uint64_t stream) {
  // What earlier work wrote must be here first, or this would undo it.
  KILN_RETURN_IF_ERROR(Land(0));
  return WriteInMessages(link_, {buffer_->value(), OffsetOf(part), stream}, part);
}

absl::Status Mirror::Pull(std::span<std::byte> part, uint64_t stream, uint64_t ticket) {
  KILN_RETURN_IF_ERROR(Land(Mirrors::kNoTicket));
  const std::scoped_lock lock(mutex_);
  for (uint64_t asked = 0; asked < part.size(); asked += kTransferChunkBytes) {
    const std::span chunk = ChunkOf(part, asked, kTransferChunkBytes);
    KILN_ASSIGN_OR_RETURN(const uint64_t request,
                          RequestChunk(link_, {buffer_->value(), OffsetOf(chunk), stream},
                                       chunk.size(), /*keep_failures=*/true));
    coming_.push_back({.request = request, .ticket = ticket, .bytes = chunk});
  }
  return absl::OkStatus();
}

absl::Status Mirror::Land(uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  for (auto chunk = coming_.begin(); chunk != coming_.end();) {
    if (ticket != 0 && chunk->ticket != ticket && !link_.HasReply(chunk->request)) {
      ++chunk;
      continue;
    }
    KILN_RETURN_IF_ERROR(link_.AwaitArrival(chunk->request));
    // Where the chunk was refused or lost, so was its work, whose ticket says that.
    ReceiveChunk(link_, chunk->request, chunk->bytes).IgnoreError();
    chunk = coming_.erase(chunk);
  }
  return absl::OkStatus();
}

void Mirrors::Add(uint64_t buffer, const std::shared_ptr<Mirror>& mirror) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(mirrors_, [](const auto& entry) { return entry.second.expired(); });
  mirrors_.emplace(buffer, mirror);
  any_ = true;
}

std::shared_ptr<Mirror> Mirrors::Find(uint64_t buffer) {
  const std::scoped_lock lock(mutex_);
  const auto found = mirrors_.find(buffer);
  return found != mirrors_.end() ? found->second.lock() : nullptr;
}

absl::Status Mirrors::Land(uint64_t ticket) {
  if (empty()) return absl::OkStatus();
  std::vector<std::shared_ptr<Mirror>> living;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [buffer, weak] : mirrors_) {
      if (std::shared_ptr<Mirror> mirror = weak.lock()) living.push_back(std::move(mirror));
    }
  }
  for (const auto& mirror : living) KILN_RETURN_IF_ERROR(mirror->Land(ticket));
  return absl::OkStatus();
}

}  // namespace kiln
