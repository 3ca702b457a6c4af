#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <tuple>

#include "kiln/v1/adapters.pb.h"
#include "server/control/meter_board.h"

namespace kiln::front {

// The front's side of a group's MeterBoard, which all of the group's workers write to in turn.
class Meters {
 public:
  static absl::StatusOr<Meters> Create();

  // What a worker's MeterBoard::Open takes.
  const UniqueFd& memory() const { return memory_; }

  // Gives a session a slot that reads as new.
  uint32_t TakeSlot();
  void GiveBack(uint32_t slot) { free_slots_.push_back(slot); }

  // For when no worker is left to say so.
  void ClearSharedBytes() { board_.adapter().shared_bytes.Set(0); }

  // These fill in what the worker counts.
  void Read(uint32_t slot, v1::SessionSummary& session) const;
  void Read(v1::AdapterLoad& load) const;

 private:
  Meters(UniqueFd memory, MeterBoard board);

  UniqueFd memory_;
  MeterBoard board_;
  std::deque<uint32_t> free_slots_;
};

// Adds all but the limit and the tenants.
void AddLoad(const v1::AdapterLoad& part, v1::AdapterLoad& sum);

// Counts the callers that the front itself turned away. Thread-safe.
class Refusals {
 public:
  void Count(const absl::Status& refusal) { ++counts_.at(std::to_underlying(refusal.code())); }
  // As in AdapterLoad.refusals.
  std::map<std::string, uint64_t> ByCode() const;

 private:
  std::array<std::atomic<uint64_t>, std::tuple_size_v<decltype(AdapterMeters::refusals)>> counts_ =
      {};
};

}  // namespace kiln::front
