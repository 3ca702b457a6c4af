// Entries of a vendor's table of calls.

#pragma once

#include <cstdint>

#include "base/shared_library.h"
#include "base/status.h"

namespace kiln::backends {

// What a table's entries are looked up in.
struct Symbols {
  SharedLibrary library;
  // The first required symbol that was missing. A table must not be used unless this is OK.
  absl::Status status;
};

// An optional call that the library lacks is UNIMPLEMENTED when it is made.
enum class Need : uint8_t { kRequired, kOptional };

// A vendor's function, whose result `kToStatus(name, result)` turns into a status.
template <typename Function, auto kToStatus>
class Call {
 public:
  Call(Symbols& symbols, const char* name, Need need = Need::kRequired) : name_(name) {
    const absl::Status found = symbols.library.Find(name, function_);
    if (need == Need::kRequired) symbols.status.Update(found);
  }

  template <typename... Args>
  absl::Status operator()(Args... args) const {
    if (function_ == nullptr) return Unimplemented("this version of the driver lacks {}", name_);
    return kToStatus(name_, function_(args...));
  }

 private:
  const char* name_;
  Function* function_ = nullptr;
};

}  // namespace kiln::backends
