#include "server/control/flight_board.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include <absl/log/absl_check.h>
#include <absl/strings/ascii.h>
#include <utf8_validity.h>

namespace kiln {
namespace {

// Enough for 2,000 streams that are full. Pages that were never used take no memory.
constexpr uint64_t kSlots = 1 << 18;
// One for each stream, and one for each unfinished submission and each graph.
constexpr std::array<uint64_t, 2> kMostWords = {1 << 20, 1 << 24};

}  // namespace

struct FlightBoard::Slot {
  // 0 while it is free.
  std::atomic<uint64_t> session;
  std::atomic<Clock::rep> start;
  std::atomic<uint64_t> kernels_bytes;
  std::atomic<Flight::Kind> kind;
  std::atomic<uint8_t> runs_own_kernels;
  std::array<char, 230> kernels;
};

// All zero is its first state.
struct FlightBoard::Memory {
  // No later slot has ever been used.
  std::atomic<uint64_t> used_slots;
  // The same for words, by their kind.
  std::array<std::atomic<uint64_t>, 2> used_words;
  std::atomic<uint8_t> has_crashed_by_itself;
  std::atomic<uint8_t> is_closed;
  alignas(64) std::array<Slot, kSlots> slots;

  struct alignas(kWordBytes) Word {
    std::atomic<uint64_t> value;
  };
  alignas(4096) std::array<Word, kMostWords[0] + kMostWords[1]> words;

  std::span<Word> All(Words kind) {
    const std::span all(words);
    return kind == Words::kTimelines ? all.first(kMostWords[0]) : all.last(kMostWords[1]);
  }
  std::span<Word> Used(Words kind) {
    return All(kind).first(std::min(used_words[std::to_underlying(kind)].load(), All(kind).size()));
  }
};

absl::StatusOr<UniqueFd> FlightBoard::CreateMemory() {
  return CreateSharedMemory("kiln-flights", sizeof(Memory));
}

absl::StatusOr<FlightBoard> FlightBoard::Open(const UniqueFd& memory) {
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  if (mapping.size_bytes() != sizeof(Memory)) {
    return Internal("a flight board has {} bytes, not {}", mapping.size_bytes(), sizeof(Memory));
  }
  return FlightBoard(std::move(mapping));
}

FlightBoard::Memory& FlightBoard::memory() const {
  return *reinterpret_cast<Memory*>(mapping_.data());
}

bool FlightBoard::HasCapacity() const {
  return used_slots_ - free_slots_.size() < kSlots - 1 && memory().is_closed == 0;
}

FlightBoard::Posting FlightBoard::Post(uint64_t session, Flight::Kind kind) {
  if (free_slots_.empty()) {
    ABSL_CHECK_LT(used_slots_, kSlots);
    free_slots_.push_back(&memory().slots[used_slots_]);
    memory().used_slots.store(++used_slots_, std::memory_order_relaxed);
  }
  Posting posting(free_slots_.back(), TakeDown{this});
  free_slots_.pop_back();
  posting->start.store(Clock::now().time_since_epoch().count(), std::memory_order_relaxed);
  posting->kernels_bytes.store(0, std::memory_order_relaxed);
  posting->kind.store(kind, std::memory_order_relaxed);
  posting->runs_own_kernels.store(0, std::memory_order_relaxed);
  posting->session.store(session, std::memory_order_release);
  return posting;
}

void FlightBoard::NameKernels(const Posting& posting, std::string_view kernels, bool are_own) {
  if (are_own) posting->runs_own_kernels.store(1, std::memory_order_relaxed);
  if (posting->kernels_bytes.load(std::memory_order_relaxed) != 0) return;
  posting->kernels_bytes.store(kernels.copy(posting->kernels.data(), posting->kernels.size()),
                               std::memory_order_release);
}

absl::StatusOr<std::span<std::byte>> FlightBoard::TakeWords(Words kind, size_t size_bytes) {
  const std::span unused = memory().All(kind).subspan(memory().Used(kind).size());
  if (size_bytes > unused.size_bytes()) {
    return ResourceExhausted("the worker has {} {}, which is the limit", memory().Used(kind).size(),
                             kind == Words::kTimelines ? "streams" : "submissions and graphs");
  }
  memory().used_words[std::to_underlying(kind)] += size_bytes / kWordBytes;
  return std::as_writable_bytes(unused).first(size_bytes);
}

uint32_t FlightBoard::NumberOfTimeline(const std::byte* word) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(word) - reinterpret_cast<uintptr_t>(memory().words.data());
  return std::min(offset / kWordBytes, kMostWords[0]);
}

void FlightBoard::NoteOwnCrash() const { memory().has_crashed_by_itself = 1; }

bool FlightBoard::has_crashed_by_itself() const { return memory().has_crashed_by_itself != 0; }

void FlightBoard::SetClosed(bool closed) const { memory().is_closed = closed ? 1 : 0; }

LastPoints FlightBoard::ReadLastPoints() const {
  LastPoints points;
  for (const auto& word : memory().Used(Words::kTimelines)) points.reached.push_back(word.value);
  points.has_overruns = std::ranges::any_of(memory().Used(Words::kOverruns),
                                            [](const auto& word) { return word.value != 0; });
  return points;
}

void FlightBoard::TakeDown::operator()(Slot* slot) const {
  slot->session.store(0, std::memory_order_release);
  board->free_slots_.push_back(slot);
}

std::vector<Flight> FlightBoard::Read() const {
  std::vector<Flight> flights;
  const uint64_t used = std::min(memory().used_slots.load(), kSlots);
  for (const Slot& slot : std::span(memory().slots).first(used)) {
    const uint64_t session = slot.session.load();
    if (session == 0) continue;
    std::string kernels(slot.kernels.data(),
                        std::min<uint64_t>(slot.kernels_bytes.load(), slot.kernels.size()));
    kernels.resize(utf8_range::SpanStructurallyValid(kernels));
    std::erase_if(kernels, absl::ascii_iscntrl);
    flights.emplace_back(session, Clock::time_point(Clock::duration(slot.start.load())),
                         std::move(kernels), slot.kind.load(), slot.runs_own_kernels != 0);
  }
  std::ranges::sort(flights, {}, &Flight::start);
  return flights;
}

}  // namespace kiln
