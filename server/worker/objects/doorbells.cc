#include "server/worker/objects/doorbells.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <utility>

namespace kiln::worker {

absl::StatusOr<UniqueFd> Doorbells::CreateMemory() {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory,
                        CreateSharedMemory("kiln-doorbells", sizeof(DoorbellMemory)));
  KILN_ASSIGN_OR_RETURN(const Mapping mapping, Mapping::Of(memory));
  // Frames take it for their serial, so it should not meet those that sensors give out.
  DoorbellMemory::In(mapping)->serial = std::random_device()();
  return memory;
}

absl::StatusOr<Doorbells> Doorbells::Open(UniqueFd memory, std::unique_ptr<Journal::Entry> entry,
                                          Quota::Claim claim) {
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  if (DoorbellMemory::In(mapping) == nullptr) return Internal("the doorbells have another size");
  return Doorbells(std::move(memory), std::move(mapping), std::move(entry), std::move(claim));
}

Doorbells::Doorbells(UniqueFd descriptor, Mapping mapping, std::unique_ptr<Journal::Entry> entry,
                     Quota::Claim claim)
    : descriptor_(std::move(descriptor)),
      mapping_(std::move(mapping)),
      entry_(std::move(entry)),
      claim_(std::move(claim)) {
  for (const auto& [index, doorbell] : std::views::enumerate(memory_->doorbells)) {
    if (doorbell.state() == Doorbell::kStarted) ring_.emplace(index, doorbell.graph, true);
  }
}

bool Doorbells::Poll() {
  if (ring_) return false;
  const uint32_t count = std::min(memory_->count.load(), DoorbellMemory::kCapacity);
  expects_ring_ = false;
  for (uint32_t look = 0; look < count; ++look) {
    const uint32_t index = (next_ + look) % count;
    Doorbell& doorbell = memory_->doorbells[index];
    // The client sets the graph first, so it is read last.
    const uint32_t state = doorbell.state();
    const uint64_t graph = doorbell.graph;
    if (graph == 0) continue;
    expects_ring_ |= doorbell.is_captured != 0 || state == Doorbell::kQueued;
    if (state != Doorbell::kRung) continue;
    ring_.emplace(index, graph, false);
    next_ = index + 1;
    return true;
  }
  return false;
}

uint32_t Doorbells::Start() {
  Doorbell& doorbell = memory_->doorbells[ring_->doorbell];
  if (!ring_->is_inherited) doorbell.serial = ++memory_->serial;
  doorbell.state() = Doorbell::kStarted;
  return doorbell.serial;
}

void Doorbells::Answer(const absl::Status& outcome) {
  if (!outcome.ok()) memory_->PostFailure(outcome);
  memory_->doorbells[std::exchange(ring_, std::nullopt)->doorbell].state() =
      outcome.ok() ? Doorbell::kSucceeded : Doorbell::kFailed;
}

}  // namespace kiln::worker
