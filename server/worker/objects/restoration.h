#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "server/runtime/command_list.h"
#include "server/worker/objects/workspace.h"

namespace kiln::worker {

// Fills a workspace from the journal that an earlier worker left at the front.
class Restoration {
 public:
  explicit Restoration(Workspace& workspace)
      : workspace_(workspace),
        work_(workspace.device()),
        holds_{workspace.services().assets.NoteRestoring()} {}

  // The entries that these name have come before.
  absl::Status Add(std::span<const KeptEntry> entries);
  // After the last. It returns what must run on the setup stream before the session's own work, to
  // make what no slab holds.
  runtime::CommandList Finish() &&;

  // These are for ObjectKinds::restorers.
  Workspace& workspace() const { return workspace_; }
  runtime::CommandList& work() { return work_; }
  // Makes the entry's object again, with its handle if it had one.
  absl::StatusOr<SharedObject> RestoreObject(const KeptEntry& kept,
                                             internal::Description& description);

 private:
  absl::Status Restore(const KeptEntry& kept);

  Workspace& workspace_;
  runtime::CommandList work_;
  // The keys of the objects that have a handle only for now, so that later ones find them.
  std::vector<uint64_t> unnamed_;
  // These keep the places of the shared assets that are still to come.
  std::vector<std::shared_ptr<void>> holds_;
};

}  // namespace kiln::worker
