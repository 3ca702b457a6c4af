#include "server/worker/objects/restoration.h"

#include <utility>

namespace kiln::worker {

absl::Status Restoration::Add(std::span<const KeptEntry> entries) {
  for (const KeptEntry& kept : entries) {
    if (const absl::Status status = Restore(kept); !status.ok()) {
      return FailedPrecondition("the session could not be restored after its worker died: {}",
                                status.message());
    }
  }
  return absl::OkStatus();
}

absl::Status Restoration::Restore(const KeptEntry& kept) {
  internal::Description description;
  if (!description.ParseFromString(kept.entry.description())) {
    return Internal("the description of object {} does not parse", kept.entry.key());
  }
  if (description.has_addresses() || description.has_slab() || description.has_keep_memory()) {
    return workspace_.pools().Restore(kept, description);
  }
  if (description.has_shared_slab()) {
    KILN_ASSIGN_OR_RETURN(holds_.emplace_back(),
                          workspace_.asset_holds().RestoreSlab(kept, description.shared_slab()));
    return absl::OkStatus();
  }
  const auto& restorers = workspace_.objects().kinds().restorers;
  const auto restorer = restorers.find(description.kind_case());
  return restorer != restorers.end() ? restorer->second(*this, kept, description)
                                     : RestoreObject(kept, description).status();
}

absl::StatusOr<SharedObject> Restoration::RestoreObject(const KeptEntry& kept,
                                                        internal::Description& description) {
  KILN_ASSIGN_OR_RETURN(SharedObject object, workspace_.objects().Build(description));
  object->entry = workspace_.journal().Adopt(kept);
  workspace_.objects().handles().emplace(object->key(), object);
  if (!kept.entry.has_handle()) unnamed_.push_back(object->key());
  return object;
}

runtime::CommandList Restoration::Finish() && {
  for (const uint64_t key : unnamed_) workspace_.objects().handles().erase(key);
  workspace_.pools().FinishRestoring();
  return std::move(work_);
}

}  // namespace kiln::worker
