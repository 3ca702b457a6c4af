// A session's objects, and the kinds that they come in.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <absl/log/absl_check.h>

#include "base/status.h"
#include "kiln/internal/description.pb.h"
#include "server/worker/objects/journal.h"
#include "server/worker/objects/quota.h"

namespace kiln::worker {

class Resolver;
class Restoration;
struct Object;

absl::Status CheckLabel(std::string_view label);

struct ObjectKind {
  // Such as "buffer".
  std::string_view name;
  // Of a pointer to its value, so that `const` counts.
  const std::type_info* type = nullptr;
  // The one way in which a value comes about, the first time and after a restart. It writes what it
  // chose, such as an address, into the description, and may give the object a label and claims.
  std::function<absl::StatusOr<std::shared_ptr<const void>>(internal::Description&, const Resolver&,
                                                            Object&)>
      build;
};

// What the worker makes of each kind of description.
struct ObjectKinds {
  using Case = internal::Description::KindCase;
  using Restorer = absl::Status (*)(Restoration&, const KeptEntry&, internal::Description&);

  // `build` is as in ObjectKind, but returns a pointer to a type that no other kind has.
  template <typename Build>
  void Add(Case which, std::string_view name, Build build) {
    using Built = std::invoke_result_t<Build, internal::Description&, const Resolver&, Object&>;
    by_case[which] = {name, &typeid(typename Built::value_type::element_type*), std::move(build)};
  }

  std::map<Case, ObjectKind> by_case;
  // For the journal's entries that need more than Restoration::RestoreObject, or are of no object.
  std::map<Case, Restorer> restorers;
};

// Something that a session made, with its entry in the journal. It lives while it has a handle, or
// another object needs it. Submitted work holds only the value; see Releases.
struct Object {
  // Requests from `first` to `last`.
  struct Naming {
    uint64_t first = 0;
    uint64_t last = 0;
  };

  ~Object();

  uint64_t key() const { return entry->key(); }

  template <typename T>
  bool Is() const {
    return *kind->type == typeid(T*);
  }
  template <typename T>
  std::shared_ptr<T> As() const {
    ABSL_CHECK(Is<T>());
    return {value, static_cast<T*>(const_cast<void*>(value.get()))};
  }

  // For one that a larger one has replaced. From now on a Resolver refuses it with `advice`, a
  // literal, and refuses those that run it too. `notice` is the entry that says so.
  void Retire(std::unique_ptr<Journal::Entry> notice, std::string_view advice);
  absl::Status CheckNotRetired();

  const ObjectKind* kind = nullptr;
  // May be empty.
  std::string label;
  // No other request that is still open has named it.
  Naming naming;
  std::vector<Quota::Claim> claims;
  // Members end in the reverse order: no entry outlives one that it names, or its memory.
  std::vector<std::shared_ptr<Object>> uses;
  // Whether to use it is to use those again, as it is for a graph.
  bool runs_its_uses = false;
  std::shared_ptr<const void> value;
  std::unique_ptr<Journal::Entry> entry;

 private:
  // This object, or one that it runs, if that is retired; or else null.
  const Object* FindRetired();

  std::unique_ptr<Journal::Entry> retirement_;
  std::string_view advice_;
  // How many objects had been retired when it was last found to run none.
  uint64_t retirements_seen_ = 0;
};

using SharedObject = std::shared_ptr<Object>;

}  // namespace kiln::worker
