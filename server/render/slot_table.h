#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <absl/log/absl_check.h>

#include "base/byte_range.h"
#include "base/status.h"

namespace kiln::render {

// How many slots a table may have.
class Room {
 public:
  // `what` is a plural, such as "lights". Without a `size`, it may grow to `limit` until it is
  // fixed.
  Room(std::string what, std::optional<uint32_t> size, uint32_t limit)
      : what_(std::move(what)), size_(size), limit_(limit) {}

  // What it is, or would be fixed at while `used` slots are needed.
  uint32_t SizeFor(uint64_t used) const {
    return size_.value_or(std::min<uint64_t>(RoundUp(std::max<uint64_t>(2 * used, 1), 16), limit_));
  }
  void Fix(uint32_t size) {
    was_grown_ |= !size_;
    size_ = size;
  }

  absl::Status Admit(uint32_t index) const {
    if (index < size_.value_or(limit_)) return absl::OkStatus();
    if (!size_) return ResourceExhausted("it has {} {}, which is the limit", limit_, what_);
    return ResourceExhausted(
        "it has {} {}, which is its max_{}{}", *size_, what_, what_,
        was_grown_ ? ", fixed by its first per-world buffer: give more when you make it" : "");
  }

 private:
  std::string what_;
  std::optional<uint32_t> size_;
  uint32_t limit_;
  bool was_grown_ = false;
};

// Values that keep their indices while others come and go.
template <typename Value>
class SlotTable {
 public:
  explicit SlotTable(Room room) : room_(std::move(room)) {}

  Room& room() { return room_; }
  // A free one holds a default value. The last is not free.
  const std::vector<Value>& slots() const { return slots_; }
  // Gives those that have been filled since the last call, and not freed again.
  std::set<uint32_t> TakeFilled() { return std::exchange(filled_, {}); }

  // Fills the slot at `index`, which is free, or else the lowest that is; and returns which.
  absl::StatusOr<uint32_t> Fill(Value value, std::optional<uint32_t> index) {
    const uint32_t chosen = index.value_or(free_.empty() ? slots_.size() : *free_.begin());
    KILN_RETURN_IF_ERROR(room_.Admit(chosen));
    for (; slots_.size() <= chosen; slots_.emplace_back()) free_.insert(slots_.size());
    ABSL_CHECK_EQ(free_.erase(chosen), 1U);
    slots_[chosen] = std::move(value);
    filled_.insert(chosen);
    return chosen;
  }

  void Free(uint32_t index) {
    slots_[index] = {};
    filled_.erase(index);
    free_.insert(index);
    while (free_.erase(slots_.size() - 1) != 0) slots_.pop_back();
  }

 private:
  Room room_;
  std::vector<Value> slots_;
  std::set<uint32_t> filled_;
  std::set<uint32_t> free_;
};

}  // namespace kiln::render
