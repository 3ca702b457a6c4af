#include "server/worker/objects/object_table.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "server/worker/objects/workspace.h"

namespace kiln::worker {
namespace {

std::string WithArticle(std::string_view noun) {
  return Format("{} {}", std::string_view("aeiou").contains(noun.front()) ? "an" : "a", noun);
}

std::string_view KindName(const ObjectKinds& kinds, const std::type_info& type) {
  for (const ObjectKind& kind : std::views::values(kinds.by_case)) {
    if (*kind.type == type) return kind.name;
  }
  return "object";
}

}  // namespace

const SharedObject* Resolver::FindIngredient(uint64_t key) const {
  if (ingredients_by_key_.empty()) {
    for (const SharedObject& each : ingredients_) ingredients_by_key_.emplace(each->key(), &each);
  }
  const auto found = ingredients_by_key_.find(key);
  return found != ingredients_by_key_.end() ? found->second : nullptr;
}

absl::StatusOr<SharedObject> Resolver::FindOfType(uint64_t handle,
                                                  const std::type_info& type) const {
  ObjectTable& table = workspace_.objects();
  const auto named = table.handles().find(handle);
  const SharedObject* found =
      named != table.handles().end() ? &named->second : FindIngredient(handle);
  if (found == nullptr) {
    return NotFound("this session has no {} with handle {}", KindName(table.kinds(), type), handle);
  }
  Object& object = **found;
  if (*object.kind->type != type) {
    return InvalidArgument("handle {}{} is {}, not {}", handle,
                           object.label.empty() ? "" : Format(" ({})", Quoted(object.label)),
                           WithArticle(object.kind->name),
                           WithArticle(KindName(table.kinds(), type)));
  }
  KILN_RETURN_IF_ERROR(object.CheckNotRetired());
  table.NoteNamed(object);
  if (found_ != nullptr) found_->push_back(*found);
  return *found;
}

absl::StatusOr<SharedObject> ObjectTable::Make(internal::Description description,
                                               std::span<const SharedObject> ingredients,
                                               UniqueFd descriptor) {
  KILN_ASSIGN_OR_RETURN(SharedObject object, Build(description, ingredients));
  object->entry = workspace().journal().Keep(description, std::move(descriptor));
  return object;
}

absl::StatusOr<SharedObject> ObjectTable::Build(internal::Description& description,
                                                std::span<const SharedObject> ingredients) {
  const auto kind = kinds_.by_case.find(description.kind_case());
  if (kind == kinds_.by_case.end()) {
    return Internal("description {} is of no object", std::to_underlying(description.kind_case()));
  }
  KILN_RETURN_IF_ERROR(CheckLabel(description.label()));
  auto object = std::make_shared<Object>();
  object->kind = &kind->second;
  object->label = description.label();
  const Resolver objects(workspace(), ingredients, &object->uses);
  KILN_ASSIGN_OR_RETURN(object->value, object->kind->build(description, objects, *object));
  KILN_RETURN_IF_ERROR(workspace().quotas().Admit(*object, 2 * description.ByteSizeLong()));
  return object;
}

void ObjectTable::NoteNamed(Object& object) const {
  const auto [first_open, request] = namer_;
  if (request == 0) return;
  Object::Naming& naming = object.naming;
  const bool is_first = naming.last == 0 || naming.last < first_open;
  naming = {is_first ? request : std::min(naming.first, request), std::max(naming.last, request)};
}

}  // namespace kiln::worker
