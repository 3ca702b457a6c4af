// What a worker has under way, in memory that it shares with the front. A fault may leave a worker
// no time for last words, and a hung one cannot speak, so it posts its work before it starts it.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/poll.h"
#include "base/shared_memory.h"
#include "base/status.h"

namespace kiln {

// Work for a session that has started, and is not known to have finished.
struct Flight {
  enum class Kind : uint8_t {
    // A submission, or a part of one, that the driver has been given.
    kSubmitted,
    // The worker's own code: on the thread that serves sessions, and on any other.
    kHandling,
    kBackground,
  };

  uint64_t session = 0;
  Clock::time_point start;
  // Such as "kernel 'saxpy'"; empty if it runs none.
  std::string kernels;
  Kind kind = Kind::kSubmitted;
  // Whether any of them is the session's own, and not Kiln's.
  bool runs_own_kernels = false;
};

// What the device had written for a worker, when that died.
struct LastPoints {
  // Each timeline's, by FlightBoard::NumberOfTimeline.
  std::vector<uint64_t> reached;
  // Whether a kernel had reported a failed check that the worker had not taken.
  bool has_overruns = false;
};

// One thread of the worker posts, and the front reads. It must stay where it is while it has
// postings.
class FlightBoard {
 public:
  struct Slot;

  struct TakeDown {
    FlightBoard* board;
    void operator()(Slot* slot) const;
  };
  // Keeps a flight on the board.
  using Posting = std::unique_ptr<Slot, TakeDown>;

  // What the device stores in the board: 8 bytes at the start of each cache line.
  enum class Words : uint8_t { kTimelines, kOverruns };
  static constexpr size_t kWordBytes = 64;

  static absl::StatusOr<UniqueFd> CreateMemory();
  static absl::StatusOr<FlightBoard> Open(const UniqueFd& memory);

  // For the worker. Post needs a free slot, and the board keeps one slot beyond what HasCapacity
  // admits.
  bool HasCapacity() const;
  Posting Post(uint64_t session, Flight::Kind kind = Flight::Kind::kSubmitted);
  // Does nothing if the flight already has its kernels.
  static void NameKernels(const Posting& posting, std::string_view kernels, bool are_own = false);
  // More whole pages for such words.
  absl::StatusOr<std::span<std::byte>> TakeWords(Words kind, size_t size_bytes);
  // Of a word among kTimelines. That of any other is larger than all of those.
  uint32_t NumberOfTimeline(const std::byte* word) const;
  // Says that the thread which serves sessions is crashing. A signal's handler may call it.
  void NoteOwnCrash() const;

  // For the front: the oldest first. A stray pointer can reach the board, so nothing is trusted.
  std::vector<Flight> Read() const;
  LastPoints ReadLastPoints() const;
  bool has_crashed_by_itself() const;
  // While the board is closed, it has no capacity, and so the worker starts no more work.
  void SetClosed(bool closed) const;

 private:
  struct Memory;

  explicit FlightBoard(Mapping mapping) : mapping_(std::move(mapping)) {}

  Memory& memory() const;

  Mapping mapping_;
  uint64_t used_slots_ = 0;
  std::vector<Slot*> free_slots_;
};

}  // namespace kiln
