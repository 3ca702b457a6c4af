#include "server/worker/calls/sharing.h"

#include <chrono>
#include <memory>
#include <utility>

#include "server/worker/calls/calls.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

// Only those who wait pay this, and they catch up with whoever makes the assets.
constexpr std::chrono::milliseconds kLookInterval(2);

// The claim itself is among its object's, so that a restored one is empty.
struct KeyClaim {};

absl::StatusOr<std::shared_ptr<KeyClaim>> BuildClaim(internal::Description& /*description*/,
                                                     const Resolver& /*objects*/,
                                                     Object& /*object*/) {
  return std::make_shared<KeyClaim>();
}

}  // namespace

Task<Lookup> FindShared(Call& call, const std::string& name, bool claim) {
  SharedAssets& assets = call.workspace().services().assets;
  const uint64_t session = call.session().number();
  Lookup lookup = {.asset = assets.Find(name)};
  while (lookup.asset == nullptr &&
         (assets.is_restoring() || (claim && assets.IsClaimedByAnother(name, session)))) {
    co_await call.Sleep(kLookInterval);
    lookup.asset = assets.Find(name);
  }
  if (lookup.asset != nullptr) {
    lookup.object = co_await call.objects().Make(lookup.asset->description);
  } else if (claim) {
    internal::Description description;
    description.mutable_claim();
    lookup.claim = co_await call.objects().Make(std::move(description));
    lookup.claim->claims.push_back(assets.Claim(name, session));
  }
  co_return lookup;
}

Task<Lookup> FindBeforeMaking(Call& call, const std::string& name) {
  if (call.workspace().services().assets.is_restoring()) call.ServeAlone();
  return FindShared(call, name, /*claim=*/false);
}

absl::StatusOr<SharedObject> FinishDraft(Call& call, const std::string& name,
                                         AssetHolds::Draft draft, SharedAsset asset) {
  internal::Description::Shared& place = *asset.description.mutable_shared();
  place.set_name(name);
  place.set_address(draft.buffer->place());
  place.set_size_bytes(draft.buffer->size_bytes());
  asset.buffer = std::move(draft.buffer);
  draft.charge.reset();
  const SharedAssets::Use added = call.workspace().services().assets.Add(std::move(asset));
  return call.objects().Make(added->description);
}

void AddClaims(Registry& registry) {
  registry.kinds.Add(internal::Description::kClaim, "claim", BuildClaim);
}

}  // namespace kiln::worker
