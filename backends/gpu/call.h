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
  // The same for optional symbols, which a table does without.
  absl::Status optional_status;
};

// An optional call that the library lacks is UNIMPLEMENTED when it is made.
enum class Need : uint8_t { kRequired, kOptional };

// A vendor's function, whose result `kToStatus(name, result)` turns into a status.
template <typename Function, auto kToStatus>
class Call {
 public:
  Call(Symbols& symbols, const char* name, Need need = Need::kRequired) : name_(name) {
    absl::Status& status = need == Need::kRequired ? symbols.status : symbols.optional_status;
    status.Update(symbols.library.Find(name, function_));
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
