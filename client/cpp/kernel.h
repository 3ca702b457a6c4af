#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/handle.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln {

// See kiln.v1.KernelSource.
struct CompileOptions {
  // May be empty where the source has exactly one entry point.
  std::string entry;
  // What diagnostics call the source.
  std::string file_name;
  // The text of each file that is imported or included, by its relative path.
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> defines;
  bool unchecked = false;
  bool fast_math = false;
};

// A compiled entry point, loaded on the session's adapter.
class Kernel {
 public:
  enum class Origin : uint8_t { kCompiled, kMemoryCache, kDiskCache };

  struct Info {
    v1::Signature signature;
    std::vector<v1::Diagnostic> warnings;
    Origin origin = Origin::kCompiled;
  };

  Kernel(SharedHandle handle, Info info)
      : handle_(std::move(handle)), info_(std::make_shared<const Info>(std::move(info))) {}

  uint64_t handle() const { return handle_->value(); }
  const v1::Signature& signature() const { return info_->signature; }
  const std::vector<v1::Diagnostic>& warnings() const { return info_->warnings; }
  Origin origin() const { return info_->origin; }

 private:
  SharedHandle handle_;
  std::shared_ptr<const Info> info_;
};

}  // namespace kiln
