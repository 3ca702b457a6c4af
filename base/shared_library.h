#pragma once

#include <string>

#include <dlfcn.h>

#include "base/status.h"

namespace kiln {

// A vendor's library, loaded at run time. It is never unloaded: drivers leave threads behind.
class SharedLibrary {
 public:
  // `name` is a path, or a file name for the loader to search for.
  static absl::StatusOr<SharedLibrary> Load(const std::string& name) {
    void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return FailedPrecondition("{}", dlerror());
    return SharedLibrary(handle);
  }

  template <typename Function>
  absl::Status Find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    if (function == nullptr) return FailedPrecondition("{}", dlerror());
    return absl::OkStatus();
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace kiln
