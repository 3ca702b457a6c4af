#include "server/worker/session/releases.h"

#include <utility>

namespace kiln::worker {
namespace {

void TellFrontOfRelease(const SharedObject& object) {
  // An object that ends here takes its whole entry with it.
  if (object.use_count() > 1) object->entry->SetHasHandle(false);
}

// Has new buffers wait for the object's memory, for as long as the result lives.
std::shared_ptr<void> AnnounceLeaving(const SharedObject& object, runtime::Device& device) {
  if (object.use_count() == 1 && object->Is<const runtime::Buffer>()) {
    object->As<const runtime::Buffer>()->NoteLeaving();
  }
  if (object->uses.empty()) return nullptr;
  // Which of those will go with it is not known yet, so a token amount stands for them.
  ++device.device_heap().budget().leaving_bytes;
  ++device.host_heap().budget().leaving_bytes;
  return {nullptr, [&device](void* /*none*/) {
            --device.device_heap().budget().leaving_bytes;
            --device.host_heap().budget().leaving_bytes;
          }};
}

}  // namespace

absl::Status Releases::Release(uint64_t handle, const RequestLog::Hold& entry) {
  const auto named = workspace_.objects().handles().extract(handle);
  if (named.empty()) return NotFound("this session has no object with handle {}", handle);
  SharedObject& object = named.mapped();
  if (const uint64_t open = find_open_(object->naming); open != 0) {
    entry->progress.Reach(Progress::Stage::kQueued);
    put_off_[handle] = {entry, AnnounceLeaving(object, workspace_.device()), std::move(object)};
    waiting_.emplace(open, handle);
  } else {
    TellFrontOfRelease(object);
  }
  return absl::OkStatus();
}

void Releases::OnClosed(uint64_t request) {
  const auto [first, end] = waiting_.equal_range(request);
  const std::multimap<uint64_t, uint64_t> due(first, end);
  waiting_.erase(first, end);
  for (const auto& [closed, handle] : due) {
    const auto found = put_off_.find(handle);
    if (found == put_off_.end()) continue;
    if (const uint64_t open = find_open_(found->second.object->naming); open != 0) {
      waiting_.emplace(open, handle);
    } else {
      TellFrontOfRelease(found->second.object);
      put_off_.erase(found);
    }
  }
}

}  // namespace kiln::worker
