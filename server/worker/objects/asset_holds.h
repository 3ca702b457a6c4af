#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "server/worker/objects/object.h"
#include "server/worker/objects/shared_assets.h"

namespace kiln::worker {

class Workspace;

// One session's part in the adapter's shared assets. It counts each that the session uses against
// its memory limit, once, and keeps their slabs in its journal. It must outlive all that it gives.
class AssetHolds {
 public:
  // Memory for an asset that is being made, which counts as the session's meanwhile.
  struct Draft {
    std::shared_ptr<void> charge;
    runtime::SharedBuffer buffer;
  };

  // `caller` is as in ToWorker.Attach.
  AssetHolds(Workspace& workspace, std::string caller);

  // What SharedAssets knows an asset by, which no other caller's key gives. `kind` is such as
  // "mesh".
  absl::StatusOr<std::string> NameOf(std::string_view kind, std::string_view key) const;

  // Its content is undefined. Not for while SharedAssets::is_restoring.
  absl::StatusOr<Draft> StartDraft(uint64_t size_bytes, std::string_view label);

  // For ObjectKind::build. It gives the asset that the description names, and has `object` hold it.
  absl::StatusOr<SharedAsset*> Hold(const internal::Description& description, Object& object);

  // Keep the result until the session's objects are restored.
  absl::StatusOr<std::shared_ptr<void>> RestoreSlab(const KeptEntry& kept,
                                                    const internal::Description::SharedSlab& slab);

 private:
  struct HeldAsset;
  struct HeldSlab;

  absl::StatusOr<SharedAssets::Use> FindOrPutBack(const internal::Description& description);
  absl::StatusOr<std::shared_ptr<HeldSlab>> HoldSlabOf(const runtime::Buffer& buffer);
  std::shared_ptr<HeldSlab> NoteSlab(uint64_t address, HeldSlab held);

  Workspace& workspace_;
  std::string caller_;
  std::map<const SharedAsset*, std::weak_ptr<HeldAsset>> assets_;
  // By their addresses.
  std::map<uint64_t, std::weak_ptr<HeldSlab>> slabs_;
};

}  // namespace kiln::worker
