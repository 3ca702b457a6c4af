#include "server/front/supervise/tenant.h"

#include <algorithm>

#include "proto/wire_limits.h"

namespace kiln::front {

void Tenant::NoteFault(Clock::time_point now) {
  const auto delay = backoff_.AfterDeath(now - std::exchange(last_fault_, now), /*provoked=*/true);
  next_start_ = now + delay.value_or(RestartPolicy::Delay::zero());
}

void Tenant::KeepViews(std::unique_ptr<ViewLease> lease,
                       std::map<uint64_t, ViewLease::Bytes> slabs) {
  lease->Outlive(std::move(slabs), [this] { PostViews(); });
  if (lease->empty()) return;
  // Each holds a descriptor.
  if (leases_.size() == kMaxSessionsPerAdapter) leases_.pop_front();
  leases_.push_back(std::move(lease));
  PostViews();
}

ViewLease::Bytes Tenant::view_bytes() const {
  ViewLease::Bytes sum;
  for (const auto& lease : leases_) {
    const auto [device, host] = lease->bytes();
    sum = {sum.device + device, sum.host + host};
  }
  return sum;
}

void Tenant::PostViews() {
  std::erase_if(leases_, [](const auto& lease) { return lease->empty(); });
  if (!views_slot_) {
    if (const absl::StatusOr<uint32_t> slot = TakeSlot(); slot.ok()) views_slot_ = *slot;
  }
  if (!views_slot_) return;
  const auto [device, host] = view_bytes();
  board_.Set(*views_slot_, Resource::kDeviceBytes, device);
  board_.Set(*views_slot_, Resource::kPinnedBytes, host);
  if (leases_.empty()) board_.GiveBack(*std::exchange(views_slot_, std::nullopt));
}

}  // namespace kiln::front
