#include "server/worker/object.h"

#include <algorithm>

namespace kiln::worker {

absl::StatusOr<SharedObject> Resolver::FindOfKind(uint64_t handle, size_t kind) const {
  SharedObject object;
  if (const auto named = handles_.find(handle); named != handles_.end()) {
    object = named->second;
  } else if (const auto ingredient = std::ranges::find(ingredients_, handle, &Object::key);
             ingredient != ingredients_.end()) {
    object = *ingredient;
  } else {
    return NotFound("this session has no {} with handle {}", Object::kKindNames[kind], handle);
  }
  if (object->value.index() != kind) {
    return InvalidArgument("handle {} is a {}, not a {}", handle,
                           Object::kKindNames[object->value.index()], Object::kKindNames[kind]);
  }
  if (found_ != nullptr) found_->push_back(object);
  return object;
}

}  // namespace kiln::worker
