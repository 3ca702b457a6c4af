#pragma once

#include <utility>
#include <vector>

#include "backends/driver.h"

namespace kiln::runtime {

// Lends a driver's timestamps, so that steady work makes none. It must outlive them.
class TimestampPool {
 public:
  // Goes back when it is destroyed, by when no stream may still record it.
  class Timestamp {
   public:
    Timestamp(Timestamp&& other) noexcept
        : pool_(std::exchange(other.pool_, nullptr)), id_(other.id_) {}
    Timestamp& operator=(Timestamp&& other) noexcept {
      std::swap(pool_, other.pool_);
      std::swap(id_, other.id_);
      return *this;
    }
    ~Timestamp() {
      if (pool_ != nullptr) pool_->free_.push_back(id_);
    }

    backends::TimestampId id() const { return id_; }
    backends::RecordTimestamp record() const { return {id_}; }

   private:
    friend TimestampPool;
    Timestamp(TimestampPool& pool, backends::TimestampId id) : pool_(&pool), id_(id) {}

    TimestampPool* pool_;
    backends::TimestampId id_;
  };

  struct Timer {
    Timestamp start;
    Timestamp end;
  };

  explicit TimestampPool(backends::Driver& driver) : driver_(driver) {}
  TimestampPool(const TimestampPool&) = delete;
  TimestampPool& operator=(const TimestampPool&) = delete;
  ~TimestampPool() {
    for (const backends::TimestampId id : free_) driver_.DestroyTimestamp(id);
  }

  absl::StatusOr<Timestamp> Take() {
    if (free_.empty()) {
      KILN_ASSIGN_OR_RETURN(const backends::TimestampId id, driver_.CreateTimestamp());
      return Timestamp(*this, id);
    }
    Timestamp timestamp(*this, free_.back());
    free_.pop_back();
    return timestamp;
  }

  absl::StatusOr<Timer> TakeTimer() {
    KILN_ASSIGN_OR_RETURN(Timestamp start, Take());
    KILN_ASSIGN_OR_RETURN(Timestamp end, Take());
    return Timer{std::move(start), std::move(end)};
  }

  // Their streams have passed both. 0 if the end came first.
  absl::StatusOr<uint64_t> ElapsedNs(const Timestamp& start, const Timestamp& end) {
    KILN_ASSIGN_OR_RETURN(const uint64_t elapsed, driver_.ElapsedNs(start.id(), end.id()));
    return static_cast<int64_t>(elapsed) < 0 ? 0 : elapsed;
  }

 private:
  backends::Driver& driver_;
  std::vector<backends::TimestampId> free_;
};

using Timestamp = TimestampPool::Timestamp;
using Timer = TimestampPool::Timer;

}  // namespace kiln::runtime
