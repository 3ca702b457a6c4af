// What the calls for shared meshes and textures have in common. `name` is from AssetHolds::NameOf.

#pragma once

#include <string>

#include "server/worker/session/call.h"

namespace kiln::worker {

// What a search gave. Its objects are new, and have no handles yet.
struct Lookup {
  // Both are null if there is none.
  SharedAssets::Use asset;
  SharedObject object;
  // In their place, if it was asked for.
  SharedObject claim;
};

// See kiln.v1.FindTextureRequest.
Task<Lookup> FindShared(Call& call, const std::string& name, bool claim);

// The same for a call that goes on to make the asset, and so keeps its place among the requests.
Task<Lookup> FindBeforeMaking(Call& call, const std::string& name);

// Lets other sessions find an asset whose draft has been written, and gives the session's object of
// it. `asset` has no buffer yet. If another has taken the name meanwhile, the object is of that
// one.
absl::StatusOr<SharedObject> FinishDraft(Call& call, const std::string& name,
                                         AssetHolds::Draft draft, SharedAsset asset);

}  // namespace kiln::worker
