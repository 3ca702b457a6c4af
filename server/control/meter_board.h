// What a worker counts, in memory that it shares with the front. So the front can report it while
// the worker is stuck, and the totals outlive the worker.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "base/shared_memory.h"
#include "base/status.h"
#include "proto/wire_limits.h"

namespace kiln {

// A number that one thread writes, at the cost of a plain store, and any process may read.
class Meter {
 public:
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }
  void Set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void Add(uint64_t amount = 1) { Set(value() + amount); }

 private:
  std::atomic<uint64_t> value_;
};

// The meters are those of kiln.v1.SessionSummary and kiln.v1.AdapterLoad.
struct WorkMeters {
  Meter requests;
  Meter kernel_ns;
  Meter copy_ns;
};

struct SessionMeters {
  WorkMeters work;
  Meter activity;
  Meter queued_submissions;
  Meter shared_bytes;
};

struct AdapterMeters {
  WorkMeters work;
  Meter compiles;
  Meter memory_cache_hits;
  Meter disk_cache_hits;
  Meter shared_bytes;
  // By absl::StatusCode.
  std::array<Meter, std::to_underlying(absl::StatusCode::kUnauthenticated) + 1> refusals;
};

// Counts a session's work for it and for its adapter.
struct WorkCounter {
  void Add(Meter WorkMeters::* meter, uint64_t amount = 1) const {
    (session.*meter).Add(amount);
    (adapter.*meter).Add(amount);
  }

  WorkMeters& session;
  WorkMeters& adapter;
};

// The front gives each session a slot. A stray pointer can reach the board, so it is only reported,
// and never acted on.
class MeterBoard {
 public:
  // A slot stays free for long, since a worker goes on counting until a session's kernels end.
  static constexpr uint32_t kSlots = 4 * kMaxSessionsPerAdapter;

  static absl::StatusOr<UniqueFd> CreateMemory() {
    return CreateSharedMemory("kiln-meters", sizeof(Memory));
  }
  // `memory` is from CreateMemory.
  static absl::StatusOr<MeterBoard> Open(const UniqueFd& memory) {
    KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
    if (mapping.size_bytes() == sizeof(Memory)) return MeterBoard(std::move(mapping));
    return Internal("a meter board has {} bytes, not {}", mapping.size_bytes(), sizeof(Memory));
  }

  AdapterMeters& adapter() const { return memory().adapter; }
  SessionMeters& session(uint32_t slot) const { return memory().sessions.at(slot); }

 private:
  // All zero is its first state.
  struct Memory {
    AdapterMeters adapter;
    std::array<SessionMeters, kSlots> sessions;
  };

  explicit MeterBoard(Mapping mapping) : mapping_(std::move(mapping)) {}

  Memory& memory() const { return *reinterpret_cast<Memory*>(mapping_.data()); }

  Mapping mapping_;
};

}  // namespace kiln
