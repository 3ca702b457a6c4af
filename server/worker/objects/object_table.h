// A session's handles, and making and finding the objects that they name.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <typeinfo>
#include <unordered_map>
#include <vector>

#include "base/status.h"
#include "server/worker/objects/object.h"

namespace kiln::worker {

class Workspace;

using Handles = std::unordered_map<uint64_t, SharedObject>;

// Looks up the objects that a request or a description names.
class Resolver {
 public:
  // `ingredients` have no handles, but are found too. If there is a `found`, all that is found is
  // added to it.
  explicit Resolver(Workspace& workspace, std::span<const SharedObject> ingredients = {},
                    std::vector<SharedObject>* found = nullptr)
      : workspace_(workspace), ingredients_(ingredients), found_(found) {}

  Workspace& workspace() const { return workspace_; }
  // The same, with other ingredients.
  Resolver With(std::span<const SharedObject> ingredients) const {
    return Resolver(workspace_, ingredients, found_);
  }

  // NOT_FOUND for an unknown handle, INVALID_ARGUMENT for one of another kind, and
  // FAILED_PRECONDITION as Object::Retire says.
  template <typename T>
  absl::StatusOr<SharedObject> FindObject(uint64_t handle) const {
    return FindOfType(handle, typeid(T*));
  }

  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> Find(uint64_t handle) const {
    KILN_ASSIGN_OR_RETURN(const SharedObject object, FindObject<T>(handle));
    return object->As<T>();
  }

 private:
  absl::StatusOr<SharedObject> FindOfType(uint64_t handle, const std::type_info& type) const;
  // Null if there is none.
  const SharedObject* FindIngredient(uint64_t key) const;

  Workspace& workspace_;
  std::span<const SharedObject> ingredients_;
  std::vector<SharedObject>* found_;
  // Filled by the first search for one, since a graph may have thousands.
  mutable std::unordered_map<uint64_t, const SharedObject*> ingredients_by_key_;
};

// It resolves just those that have handles.
class ObjectTable : public Resolver {
 public:
  ObjectTable(Workspace& workspace, const ObjectKinds& kinds)
      : Resolver(workspace), kinds_(kinds) {}

  const ObjectKinds& kinds() const { return kinds_; }
  // The journal does not hear of changes that are made here. See Call::Publish.
  Handles& handles() { return handles_; }

  // Makes an object that has no handle yet. `ingredients` are others of that sort that it names.
  // The front keeps `descriptor` with its entry.
  absl::StatusOr<SharedObject> Make(internal::Description description,
                                    std::span<const SharedObject> ingredients = {},
                                    UniqueFd descriptor = {});
  // The same, but the caller gives it its entry. See ObjectKind::build.
  absl::StatusOr<SharedObject> Build(internal::Description& description,
                                     std::span<const SharedObject> ingredients = {});

  // Until the next call, all that is found counts as named by `request`, unless that is 0. No
  // request before `first_open` is open.
  void SetNamer(uint64_t request, uint64_t first_open = 0) { namer_ = {first_open, request}; }
  void NoteNamed(Object& object) const;

 private:
  const ObjectKinds& kinds_;
  Handles handles_;
  Object::Naming namer_;
};

}  // namespace kiln::worker
