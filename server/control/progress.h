#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

// How far the work of one request has come. It lies in memory that outlives the worker, and with
// the last point of the work's stream it tells whether the device had run all, some or none of it.
struct Progress {
  enum class Stage : uint8_t {
    // The request has no work, or has not passed its checks.
    kNone,
    // This worker's driver has been given none of it.
    kQueued,
    // The driver has been given some, and the fields below are set.
    kIssued,
    kOver,
  };

  void Reach(Stage next) { stage.store(next, std::memory_order_release); }

  // The device begins it once its stream's timeline has reached this point.
  uint64_t start_point;
  // When the timeline has reached this one, it has run, and only a failed check can be left to
  // report. 0 until it is all issued, and for work that prints, is timed or has failed.
  std::atomic<uint64_t> end_point;
  // As FlightBoard::NumberOfTimeline gives it.
  uint32_t timeline;
  std::atomic<Stage> stage;
};

}  // namespace kiln
