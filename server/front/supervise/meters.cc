#include "server/front/supervise/meters.h"

#include <memory>
#include <ranges>
#include <utility>

namespace kiln::front {
namespace {

std::map<std::string, uint64_t> NameCodes(auto&& counts) {
  std::map<std::string, uint64_t> named;
  for (const auto& [code, count] : std::views::enumerate(counts)) {
    if (count != 0) named[absl::StatusCodeToString(static_cast<absl::StatusCode>(code))] = count;
  }
  return named;
}

// Both messages have these fields.
void ReadWork(const WorkMeters& work, auto& message) {
  message.set_requests(work.requests.value());
  message.set_kernel_ns(work.kernel_ns.value());
  message.set_copy_ns(work.copy_ns.value());
}

}  // namespace

absl::StatusOr<Meters> Meters::Create() {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory, MeterBoard::CreateMemory());
  KILN_ASSIGN_OR_RETURN(MeterBoard board, MeterBoard::Open(memory));
  return Meters(std::move(memory), std::move(board));
}

Meters::Meters(UniqueFd memory, MeterBoard board)
    : memory_(std::move(memory)),
      board_(std::move(board)),
      free_slots_(std::from_range, std::views::iota(0U, MeterBoard::kSlots)) {}

uint32_t Meters::TakeSlot() {
  const uint32_t slot = free_slots_.front();
  free_slots_.pop_front();
  std::construct_at(&board_.session(slot));
  return slot;
}

void Meters::Read(uint32_t slot, v1::SessionSummary& session) const {
  const SessionMeters& meters = board_.session(slot);
  ReadWork(meters.work, session);
  session.set_activity(static_cast<v1::SessionSummary::Activity>(meters.activity.value()));
  session.set_queued_submissions(meters.queued_submissions.value());
  session.set_shared_bytes(meters.shared_bytes.value());
}

void Meters::Read(v1::AdapterLoad& load) const {
  const AdapterMeters& meters = board_.adapter();
  ReadWork(meters.work, load);
  load.set_compiles(meters.compiles.value());
  load.set_memory_cache_hits(meters.memory_cache_hits.value());
  load.set_disk_cache_hits(meters.disk_cache_hits.value());
  load.set_shared_bytes(meters.shared_bytes.value());
  const auto refusals = NameCodes(meters.refusals | std::views::transform(&Meter::value));
  load.mutable_refusals()->insert(refusals.begin(), refusals.end());
}

void AddLoad(const v1::AdapterLoad& part, v1::AdapterLoad& sum) {
  sum.set_sessions(sum.sessions() + part.sessions());
  sum.set_device_bytes(sum.device_bytes() + part.device_bytes());
  sum.set_shared_bytes(sum.shared_bytes() + part.shared_bytes());
  sum.set_host_bytes(sum.host_bytes() + part.host_bytes());
  sum.set_queued_submissions(sum.queued_submissions() + part.queued_submissions());
  sum.set_requests(sum.requests() + part.requests());
  sum.set_kernel_ns(sum.kernel_ns() + part.kernel_ns());
  sum.set_copy_ns(sum.copy_ns() + part.copy_ns());
  sum.set_compiles(sum.compiles() + part.compiles());
  sum.set_memory_cache_hits(sum.memory_cache_hits() + part.memory_cache_hits());
  sum.set_disk_cache_hits(sum.disk_cache_hits() + part.disk_cache_hits());
  for (const auto& [code, count] : part.refusals()) (*sum.mutable_refusals())[code] += count;
}

std::map<std::string, uint64_t> Refusals::ByCode() const { return NameCodes(counts_); }

}  // namespace kiln::front
