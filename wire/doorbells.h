// The shared memory through which a client's GPU streams have the worker launch stored graphs. A
// stream rings a doorbell by setting its state, and waits there for the worker's answer.
//
// The front keeps this memory, so it outlives a worker. The client can falsify any of it, which
// harms only its own session.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/shared_memory.h"
#include "base/status.h"

namespace kiln {

struct Doorbell {
  // In the order in which they follow each other. Each step is one store, so a death between two
  // leaves no doubt.
  enum State : uint32_t {  // NOLINT(performance-enum-size): a GPU stores it.
    // A stream sets this as it goes on.
    kIdle,
    // The client sets this before it gives a stream a ring that is to run once.
    kQueued,
    kRung,
    // The work may have reached the driver.
    kStarted,
    // The answers.
    kSucceeded = 5,
    kFailed,
  };

  std::atomic<uint32_t>& state() { return words[0]; }
  // Once this is not 0, no stream waits here any more.
  std::atomic<uint32_t>& is_closed() { return words[1]; }

  // A stream waits for both at once: until, as one number, they are kSucceeded or more.
  alignas(8) std::array<std::atomic<uint32_t>, 2> words;
  // The handle of the graph to launch. With 0, the worker leaves the doorbell alone.
  std::atomic<uint64_t> graph;
  // Whether one of the client's own graphs holds the ring, and so may ring at any time.
  std::atomic<uint32_t> is_captured;
  // Of the last ring that was started here.
  std::atomic<uint32_t> serial;
};

// All zero is its first state.
struct DoorbellMemory {
  static constexpr uint32_t kCapacity = 2048;

  // Null unless the mapping has this size.
  static DoorbellMemory* In(const Mapping& mapping);

  // For the worker, before it answers. Of several that the client has not taken, the first stays.
  void PostFailure(const absl::Status& failure);
  // For one thread of the client at a time.
  absl::Status TakeFailure();

  // No doorbell from this one on has been used.
  std::atomic<uint32_t> count;
  // Of the last ring that was started. Each adds 1.
  std::atomic<uint32_t> serial;
  std::atomic<uint32_t> failures;
  uint32_t failure_code;
  // It ends with a zero byte.
  std::array<char, 4080> failure_message;
  std::array<Doorbell, kCapacity> doorbells;
};

static_assert(sizeof(DoorbellMemory) % 4096 == 0, "a driver pins whole pages");

}  // namespace kiln
