#include "server/worker/objects/asset_holds.h"

#include <utility>

#include "proto/wire_limits.h"
#include "server/worker/objects/addresses.h"
#include "server/worker/objects/workspace.h"

namespace kiln::worker {

// Members end in the reverse order, so the front forgets a slab before it can be unmapped.
struct AssetHolds::HeldSlab {
  std::shared_ptr<const runtime::SlabPool::Slab> slab;
  Quota::Claim descriptor;
  std::unique_ptr<Journal::Entry> entry;
};

struct AssetHolds::HeldAsset {
  SharedAssets::Use asset;
  std::shared_ptr<void> charge;
  std::shared_ptr<HeldSlab> slab;
};

AssetHolds::AssetHolds(Workspace& workspace, std::string caller)
    : workspace_(workspace), caller_(std::move(caller)) {
  workspace_.meters().shared_bytes.Set(0);
}

absl::StatusOr<std::string> AssetHolds::NameOf(std::string_view kind, std::string_view key) const {
  if (key.empty() || key.size() > kMaxKeyBytes) {
    return InvalidArgument("a shared {}'s key has from 1 to {} bytes, not {}", kind, kMaxKeyBytes,
                           key.size());
  }
  return Format("{} {} ", kind, caller_.size()).append(caller_).append(key);
}

absl::StatusOr<AssetHolds::Draft> AssetHolds::StartDraft(uint64_t size_bytes,
                                                         std::string_view label) {
  Draft draft;
  KILN_ASSIGN_OR_RETURN(draft.charge, workspace_.pool().Borrow(size_bytes));
  KILN_ASSIGN_OR_RETURN(auto* pool, workspace_.services().assets.Pool(kSharedPoolAddress));
  KILN_ASSIGN_OR_RETURN(draft.buffer, runtime::Buffer::Create(*pool, size_bytes, label));
  return draft;
}

absl::StatusOr<SharedAsset*> AssetHolds::Hold(const internal::Description& description,
                                              Object& object) {
  HeldAsset held;
  KILN_ASSIGN_OR_RETURN(held.asset, FindOrPutBack(description));
  SharedAsset* asset = held.asset.get();
  if (const auto found = assets_.find(asset); found != assets_.end()) {
    object.claims.push_back(found->second.lock());
    return asset;
  }
  const uint64_t size_bytes = asset->buffer->size_bytes();
  KILN_ASSIGN_OR_RETURN(held.charge, workspace_.pool().Borrow(size_bytes));
  KILN_ASSIGN_OR_RETURN(held.slab, HoldSlabOf(*asset->buffer));
  Meter& meter = workspace_.meters().shared_bytes;
  meter.Add(size_bytes);
  const std::shared_ptr<HeldAsset> hold(new HeldAsset(std::move(held)),
                                        [this, &meter, size_bytes](const HeldAsset* ended) {
                                          meter.Set(meter.value() - size_bytes);
                                          assets_.erase(ended->asset.get());
                                          delete ended;
                                        });
  assets_[asset] = hold;
  object.claims.push_back(hold);
  return asset;
}

absl::StatusOr<SharedAssets::Use> AssetHolds::FindOrPutBack(
    const internal::Description& description) {
  SharedAssets& assets = workspace_.services().assets;
  const internal::Description::Shared& place = description.shared();
  if (SharedAssets::Use found = assets.Find(place.name())) return found;
  // This is the first of its users that the worker restores.
  KILN_ASSIGN_OR_RETURN(auto* pool, assets.Pool(kSharedPoolAddress));
  KILN_ASSIGN_OR_RETURN(auto buffer, runtime::Buffer::Create(*pool, place.size_bytes(),
                                                             description.label(), place.address()));
  return assets.Add({.description = description, .buffer = std::move(buffer)});
}

absl::StatusOr<std::shared_ptr<AssetHolds::HeldSlab>> AssetHolds::HoldSlabOf(
    const runtime::Buffer& buffer) {
  const runtime::SlabPool::Range range = buffer.slab().range;
  if (const auto found = slabs_.find(range.address); found != slabs_.end()) {
    return found->second.lock();
  }
  KILN_ASSIGN_OR_RETURN(auto* pool, workspace_.services().assets.Pool(kSharedPoolAddress));
  HeldSlab held = {.slab = pool->FindSlab(range.address)};
  KILN_ASSIGN_OR_RETURN(held.descriptor, workspace_.quotas().TakeDescriptor());
  KILN_ASSIGN_OR_RETURN(UniqueFd copy, held.slab->memory.Duplicate());
  internal::Description description;
  description.mutable_shared_slab()->set_pool_address(pool->first_address());
  description.mutable_shared_slab()->mutable_range()->set_address(range.address);
  description.mutable_shared_slab()->mutable_range()->set_size_bytes(range.size);
  held.entry = workspace_.journal().Keep(description, std::move(copy));
  return NoteSlab(range.address, std::move(held));
}

absl::StatusOr<std::shared_ptr<void>> AssetHolds::RestoreSlab(
    const KeptEntry& kept, const internal::Description::SharedSlab& slab) {
  KILN_ASSIGN_OR_RETURN(auto* pool, workspace_.services().assets.Pool(slab.pool_address()));
  const runtime::SlabPool::Range range = {slab.range().address(), slab.range().size_bytes()};
  HeldSlab held = {.slab = pool->FindSlab(range.address)};
  KILN_ASSIGN_OR_RETURN(held.descriptor, workspace_.quotas().TakeDescriptor());
  if (held.slab == nullptr) {
    KILN_ASSIGN_OR_RETURN(UniqueFd memory, kept.descriptor.Duplicate());
    KILN_ASSIGN_OR_RETURN(held.slab, pool->AdoptSlab(range, std::move(memory), {}));
  }
  held.entry = workspace_.journal().Adopt(kept);
  return NoteSlab(range.address, std::move(held));
}

std::shared_ptr<AssetHolds::HeldSlab> AssetHolds::NoteSlab(uint64_t address, HeldSlab held) {
  std::shared_ptr<HeldSlab> hold(new HeldSlab(std::move(held)),
                                 [this, address](const HeldSlab* ended) {
                                   slabs_.erase(address);
                                   delete ended;
                                 });
  slabs_[address] = hold;
  return hold;
}

}  // namespace kiln::worker
