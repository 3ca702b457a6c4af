#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/shared_memory.h"
#include "base/unique_fd.h"
#include "server/worker/objects/journal.h"
#include "server/worker/objects/quota.h"
#include "wire/doorbells.h"

namespace kiln::worker {

// The worker's side of a session's DoorbellMemory. It takes one ring at a time, so at most one is
// unfinished when the worker dies, and that holds its sensors' latest frames.
class Doorbells {
 public:
  struct Ring {
    uint32_t doorbell = 0;
    uint64_t graph = 0;
    // Whether an earlier worker had started it.
    bool is_inherited = false;
  };

  // New memory for Open.
  static absl::StatusOr<UniqueFd> CreateMemory();
  // Its first ring is the one that an earlier worker left unanswered, if there is one.
  static absl::StatusOr<Doorbells> Open(UniqueFd memory, std::unique_ptr<Journal::Entry> entry,
                                        Quota::Claim claim);

  const UniqueFd& descriptor() const { return descriptor_; }

  // Unless it has a ring, it looks for one. Returns whether it has found a new one.
  bool Poll();
  // It stays until it is answered.
  const std::optional<Ring>& ring() const { return ring_; }
  // Whether the last Poll saw a doorbell that a GPU may ring. That wakes nobody.
  bool expects_ring() const { return expects_ring_; }

  // Comes before any of the ring's work reaches the driver. Gives a number that tells the ring
  // from the others, and that is the same in a later worker.
  uint32_t Start();
  // Lets its stream go on.
  void Answer(const absl::Status& outcome);

 private:
  Doorbells(UniqueFd descriptor, Mapping mapping, std::unique_ptr<Journal::Entry> entry,
            Quota::Claim claim);

  UniqueFd descriptor_;
  Mapping mapping_;
  DoorbellMemory* memory_ = DoorbellMemory::In(mapping_);
  std::unique_ptr<Journal::Entry> entry_;
  Quota::Claim claim_;
  std::optional<Ring> ring_;
  bool expects_ring_ = false;
  // Where the next search starts, so that every stream has its turn.
  uint32_t next_ = 0;
};

}  // namespace kiln::worker
