#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <absl/log/absl_check.h>

#include "base/byte_range.h"
#include "base/status.h"
#include "server/render/scene/index_set.h"
#include "server/render/scene/paged_array.h"

namespace kiln::render {

// Which of a table's indices are in use, and how many it may have.
class Slots {
 public:
  // `what` is a literal plural, such as "lights". Without a `fixed_capacity`, it grows up to
  // `limit`.
  Slots(std::string_view what, std::optional<uint32_t> fixed_capacity, uint32_t limit)
      : what_(what), fixed_capacity_(fixed_capacity), limit_(fixed_capacity.value_or(limit)) {}

  // One more than the highest index that is in use.
  uint32_t size() const { return size_; }
  bool IsInUse(uint32_t index) const { return index < size_ && !free_.Contains(index); }
  bool is_full() const { return size_ == limit_ && free_.empty(); }

  // How many columns a per-world buffer should have, if the widest so far has `columns`, or 0.
  uint32_t CapacityFor(uint32_t columns) const {
    const uint64_t needed = std::max(size_, 1U);
    if (fixed_capacity_) return *fixed_capacity_;
    return columns >= needed ? columns : std::min<uint64_t>(RoundUp(2 * needed, 16), limit_);
  }

  // The second gives the indices that were taken or freed since the first, and notes no more.
  void NoteChanges() { changed_.emplace(); }
  IndexSet TakeChanges() { return std::exchange(changed_, std::nullopt).value_or(IndexSet()); }

 protected:
  // Takes `index`, which is free, or else the lowest that is; and returns which.
  absl::StatusOr<uint32_t> Take(std::optional<uint32_t> index) {
    const uint32_t chosen = index.value_or(free_.empty() ? size_ : free_.lowest().first);
    if (chosen >= limit_) {
      return fixed_capacity_
                 ? ResourceExhausted("it has {} {}, which is its max_{}", limit_, what_, what_)
                 : ResourceExhausted("it has {} {}, which is the limit", limit_, what_);
    }
    ABSL_CHECK(!IsInUse(chosen));
    if (chosen < size_) free_.Erase({chosen, chosen + 1});
    if (chosen > size_) free_.Insert({size_, chosen});
    size_ = std::max(size_, chosen + 1);
    NoteChange(chosen);
    return chosen;
  }

  void GiveBack(uint32_t index) {
    free_.Insert({index, index + 1});
    if (const IndexSet::Run last = free_.highest(); last.end == size_) {
      free_.Erase(last);
      size_ = last.first;
    }
    NoteChange(index);
  }

 private:
  void NoteChange(uint32_t index) {
    if (changed_ && !changed_->Contains(index)) changed_->Insert({index, index + 1});
  }

  std::string_view what_;
  std::optional<uint32_t> fixed_capacity_;
  uint32_t limit_;
  uint32_t size_ = 0;
  // Those below `size_`.
  IndexSet free_;
  std::optional<IndexSet> changed_;
};

// Values that keep their indices while others come and go.
template <typename Value>
class SlotTable : public Slots {
 public:
  using Slots::Slots;

  // A free slot holds a default value. The last is not free.
  const PagedArray<Value>& values() const { return values_; }

  // Fills the slot at `index`, which is free, or else the lowest that is; and returns which.
  absl::StatusOr<uint32_t> Fill(Value value, std::optional<uint32_t> index) {
    KILN_ASSIGN_OR_RETURN(const uint32_t chosen, Take(index));
    values_.Resize(size());
    values_.Set(chosen, std::move(value));
    return chosen;
  }

  void Free(uint32_t index) {
    GiveBack(index);
    values_.Set(index, {});
    values_.Resize(size());
  }

 private:
  PagedArray<Value> values_;
};

}  // namespace kiln::render
