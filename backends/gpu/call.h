// Entries of a vendor's table of calls.

#pragma once

#include "base/shared_library.h"
#include "base/status.h"

namespace kiln::backends {

// What a table's entries are looked up in.
struct Symbols {
  SharedLibrary library;
  // The first symbol that was missing. A table must not be used unless this is OK.
  absl::Status status;
};

// A vendor's function, whose result `kToStatus(name, result)` turns into a status.
template <typename Function, auto kToStatus>
class Call {
 public:
  Call(Symbols& symbols, const char* name) : name_(name) {
    symbols.status.Update(symbols.library.Find(name, function_));
  }

  template <typename... Args>
  absl::Status operator()(Args... args) const {
    return kToStatus(name_, function_(args...));
  }

 private:
  const char* name_;
  Function* function_ = nullptr;
};

}  // namespace kiln::backends
