#include "server/control/usage_board.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

namespace kiln {
namespace {

constexpr size_t kResources = std::to_underlying(Resource::kDescriptors) + 1;

struct ResourceTerms {
  std::string_view unit;
  std::string_view tenant_flag;
  std::string_view adapter_flag;
};
constexpr std::array<ResourceTerms, kResources> kResourceTerms = {{
    {"bytes of device memory", "--tenant-memory-limit", "--memory-limit"},
    {"bytes of pinned memory", "--tenant-pinned-limit", "--pinned-limit"},
    {"bytes of graphs, builds and other objects", "--tenant-object-limit", "the host's memory"},
    {"unfinished compiles", "--max-tenant-compiles", "--max-compiles"},
    {"descriptors", "", "--max-descriptors, and `ulimit -Hn`"},
}};

struct alignas(4096) UsagePage {
  std::atomic<uint64_t>& operator[](Resource resource) { return of[std::to_underlying(resource)]; }

  std::array<std::atomic<uint64_t>, kResources> of;
};

struct UsageMemory {
  static UsageMemory& In(const Mapping& mapping) {
    return *reinterpret_cast<UsageMemory*>(mapping.data());
  }

  UsagePage quotas;
  // No later slot has ever been used.
  std::atomic<uint32_t> used_slots;
  // Of each slot, or 0.
  std::array<std::atomic<uint32_t>, UsageBoard::kSlots> tenants;
  std::array<UsagePage, UsageBoard::kSlots> slots;
};

UsagePage& PageIn(const Mapping& mapping) { return *reinterpret_cast<UsagePage*>(mapping.data()); }

}  // namespace

absl::StatusOr<UsageBoard> UsageBoard::Create() {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory, CreateSharedMemory("kiln-usage", sizeof(UsageMemory)));
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  std::ranges::fill(UsageMemory::In(mapping).quotas.of, UINT64_MAX);
  return UsageBoard(std::move(memory), std::move(mapping));
}

void UsageBoard::SetQuota(Resource resource, uint64_t quota) const {
  UsageMemory::In(mapping_).quotas[resource] = quota;
}

absl::StatusOr<uint32_t> UsageBoard::TakeSlot(uint32_t tenant) const {
  UsageMemory& memory = UsageMemory::In(mapping_);
  const auto is_free = [](const std::atomic<uint32_t>& each) { return each == 0; };
  const uint32_t slot = std::ranges::find_if(memory.tenants, is_free) - memory.tenants.begin();
  if (slot == kSlots) {
    return ResourceExhausted("the adapter has {} workers and tenants, which is the limit", kSlots);
  }
  memory.tenants[slot] = tenant;
  memory.used_slots = std::max(memory.used_slots.load(), slot + 1);
  return slot;
}

void UsageBoard::GiveBack(uint32_t slot) const {
  UsageMemory& memory = UsageMemory::In(mapping_);
  std::ranges::fill(memory.slots.at(slot).of, 0);
  memory.tenants[slot] = 0;
}

void UsageBoard::Set(uint32_t slot, Resource resource, uint64_t amount) const {
  UsageMemory::In(mapping_).slots.at(slot)[resource] = amount;
}

absl::StatusOr<UsageAccount> UsageAccount::Open(const UniqueFd& memory, uint32_t slot) {
  using enum Mapping::Access;
  if (slot >= UsageBoard::kSlots) return Internal("a usage board has no slot {}", slot);
  KILN_ASSIGN_OR_RETURN(Mapping all, Mapping::OfPart(memory, 0, sizeof(UsageMemory), kRead));
  KILN_ASSIGN_OR_RETURN(
      Mapping own,
      Mapping::OfPart(memory, offsetof(UsageMemory, slots) + (slot * sizeof(UsagePage)),
                      sizeof(UsagePage), kReadAndWrite));
  return UsageAccount(std::move(all), std::move(own), slot);
}

void UsageAccount::Set(Resource resource, uint64_t amount) const {
  PageIn(own_)[resource] = amount;
}

void UsageAccount::Add(Resource resource, uint64_t amount) const {
  PageIn(own_)[resource] += amount;
}

absl::Status UsageAccount::Check(Resource resource, uint64_t more, uint64_t adapter_limit) const {
  if (restoring_) return absl::OkStatus();
  UsageMemory& memory = UsageMemory::In(all_);
  uint64_t of_tenant = 0;
  uint64_t of_all = 0;
  for (uint32_t slot = 0; slot < std::min(memory.used_slots.load(), UsageBoard::kSlots); ++slot) {
    const uint64_t amount = memory.slots[slot][resource];
    of_all += amount;
    if (memory.tenants[slot] == memory.tenants[slot_]) of_tenant += amount;
  }
  const ResourceTerms& terms = kResourceTerms.at(std::to_underlying(resource));
  const auto refuse = [&](std::string_view holder, uint64_t total, uint64_t limit,
                          std::string_view flag) {
    return ResourceExhausted("{} has {} {}, and {} more would pass the limit of {} ({})", holder,
                             total - more, terms.unit, more, limit, flag);
  };
  if (const uint64_t quota = memory.quotas[resource]; of_tenant > quota) {
    return refuse("the tenant", of_tenant, quota, terms.tenant_flag);
  }
  if (of_all > adapter_limit)
    return refuse("the adapter", of_all, adapter_limit, terms.adapter_flag);
  return absl::OkStatus();
}

bool UsageAccount::IsShared(Resource resource) const {
  UsageMemory& memory = UsageMemory::In(all_);
  for (uint32_t slot = 0; slot < std::min(memory.used_slots.load(), UsageBoard::kSlots); ++slot) {
    if (slot != slot_ && memory.slots[slot][resource] != 0) return true;
  }
  return false;
}

}  // namespace kiln
