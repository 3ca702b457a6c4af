#include "server/worker/objects/shared_assets.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace kiln::worker {
namespace {

// A claimant may be stopped, or be waiting for the session that waits for it.
constexpr std::chrono::seconds kClaimTime(10);

// Nothing is dropped while a session is being restored. Work may still hold a dropped asset's
// block, and then that session could not put the asset back there.
constexpr std::chrono::milliseconds kRestoringInterval(100);

// Counting small ones as this much bounds their number, and so the time that eviction takes.
constexpr uint64_t kLeastWeightBytes = 64 << 10;

uint64_t WeightOf(const SharedAsset& asset) {
  const uint64_t copies = asset.texture != nullptr && asset.texture->has_hardware_copy() ? 2 : 1;
  return std::max(copies * asset.buffer->size_bytes(), kLeastWeightBytes);
}

}  // namespace

SharedAssets::SharedAssets(runtime::Device& device, EventLoop& loop, const internal::Limits& limits,
                           AdapterMeters& meters)
    : device_(device), loop_(loop), limits_(limits), pooled_bytes_(meters.shared_bytes) {
  pooled_bytes_.Set(0);
  device_.device_heap().budget().evict = [this] {
    if (unused_.empty() || is_restoring()) return false;
    while (!unused_.empty()) DropOldest();
    return true;
  };
}

SharedAssets::~SharedAssets() {
  device_.device_heap().budget().evict = [] { return false; };
}

SharedAssets::Use SharedAssets::Find(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  if (Use use = found->second.use.lock()) return use;
  RemoveFromUnused(found->second);
  return StartUsing(found->second);
}

SharedAssets::Use SharedAssets::Add(SharedAsset asset) {
  if (Use earlier = Find(asset.name())) return earlier;
  Entry& entry = entries_[asset.name()];
  entry.asset = std::move(asset);
  return StartUsing(entry);
}

SharedAssets::Use SharedAssets::StartUsing(Entry& entry) {
  Use use(&entry.asset, [this, &entry](const SharedAsset* asset) {
    const std::chrono::seconds kept(limits_.unused_asset_seconds());
    entry.place = unused_.insert(unused_.end(), {&entry, DeadlineIn(kept)});
    unused_bytes_ += WeightOf(*asset);
    Sweep();
  });
  entry.use = use;
  return use;
}

void SharedAssets::RemoveFromUnused(const Entry& entry) {
  unused_bytes_ -= WeightOf(entry.asset);
  unused_.erase(entry.place);
}

void SharedAssets::DropOldest() {
  const Entry& entry = *unused_.front().entry;
  RemoveFromUnused(entry);
  entry.asset.buffer->NoteLeaving();
  entries_.erase(entries_.find(entry.asset.name()));
}

void SharedAssets::Sweep() {
  if (is_restoring()) {
    timer_ = loop_.After(kRestoringInterval, [this] { Sweep(); });
    return;
  }
  const Clock::time_point now = Clock::now();
  while (!unused_.empty() &&
         (unused_bytes_ > limits_.unused_asset_bytes() || unused_.front().expiry <= now)) {
    DropOldest();
  }
  if (unused_.empty()) return;
  timer_ = loop_.After(std::chrono::ceil<EventLoop::Duration>(unused_.front().expiry - now),
                       [this] { Sweep(); });
}

absl::StatusOr<runtime::SlabPool*> SharedAssets::Pool(backends::DeviceAddress address) {
  if (pool_ == nullptr) {
    const auto on_resize = [this](uint64_t pooled_bytes) { pooled_bytes_.Set(pooled_bytes); };
    KILN_ASSIGN_OR_RETURN(pool_, runtime::SlabPool::Create(device_.device_heap(),
                                                           {.wanted_address = address,
                                                            .keep_bytes = 0,
                                                            .owner = "shared meshes and textures",
                                                            .on_resize = on_resize}));
  }
  return pool_.get();
}

std::shared_ptr<void> SharedAssets::Claim(const std::string& name, uint64_t session) {
  Claimant& claimant = claimants_[name];
  // Claiming again gains a session no time.
  if (claimant.session == session && !claimant.token.expired()) return claimant.token.lock();
  std::shared_ptr<void> token(this, [name](SharedAssets* self) {
    const auto found = self->claimants_.find(name);
    // Another session may have taken over.
    if (found != self->claimants_.end() && found->second.token.expired()) {
      self->claimants_.erase(found);
    }
  });
  claimant = {session, DeadlineIn(kClaimTime), token};
  return token;
}

bool SharedAssets::IsClaimedByAnother(const std::string& name, uint64_t session) const {
  const auto found = claimants_.find(name);
  return found != claimants_.end() && found->second.session != session &&
         Clock::now() < found->second.expiry;
}

}  // namespace kiln::worker
