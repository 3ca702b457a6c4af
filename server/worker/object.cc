#include "server/worker/object.h"

#include <algorithm>

#include "base/text.h"
#include "proto/wire_limits.h"
#include "server/runtime/buffer.h"

namespace kiln::worker {
namespace {

std::string OneOfKind(size_t kind) {
  const std::string_view name = Object::kKindNames[kind];
  return Format("{} {}", std::string_view("aeiou").contains(name.front()) ? "an" : "a", name);
}

}  // namespace

void Object::Adopt(const internal::Description::ScenePart& description, const SharedObject& part) {
  // A mesh or a material goes by its own key, so that asking for its index again adds nothing.
  const uint64_t asset = description.has_mesh() ? description.mesh() : description.material();
  const auto [entry, is_new] =
      parts.try_emplace({description.kind_case(), asset != 0 ? asset : part->key()}, part);
  if (is_new) entry->second->record->SetHasHandle(true);
}

absl::Status CheckLabel(std::string_view label) {
  if (label.size() <= kMaxLabelBytes) return absl::OkStatus();
  return InvalidArgument("a label of {} bytes exceeds the limit of {}", label.size(),
                         kMaxLabelBytes);
}

Object::~Object() {
  const auto* buffer = std::get_if<runtime::SharedBuffer>(&value);
  if (buffer != nullptr && *buffer != nullptr) (*buffer)->NoteLeaving();
}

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
    return InvalidArgument("handle {}{} is {}, not {}", handle,
                           object->label.empty() ? "" : Format(" ({})", Quoted(object->label)),
                           OneOfKind(object->value.index()), OneOfKind(kind));
  }
  if (found_ != nullptr) found_->push_back(object);
  return object;
}

}  // namespace kiln::worker
