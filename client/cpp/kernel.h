#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/handle.h"
#include "proto/results.h"

namespace kiln {

// How many threads a dispatch runs. Each size is rounded up to whole groups.
struct Threads {
  uint64_t x = 1;
  uint64_t y = 1;
  uint64_t z = 1;
};

// Says that a type implements an interface.
struct Conformance {
  std::string type;
  std::string interface_name;
  // Among `conformances`, the number that stands for the type in values of the interface.
  std::optional<uint32_t> id;
};

// See kiln.v1.KernelSource.
struct CompileOptions {
  // May be empty where the source has exactly one entry point.
  std::string entry;
  // What diagnostics call the source.
  std::string file_name;
  // The text of each file that is imported or included, by its relative path.
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> defines;
  // A Slang expression for each `extern static const`, by its name.
  std::map<std::string, std::string> constants;
  // The type that each `extern struct` stands for, by its name.
  std::map<std::string, Conformance> types;
  // A type or a value for each generic parameter, as Slang spells it.
  std::vector<std::string> generic_arguments;
  // The types that a value of an interface can have at run time.
  std::vector<Conformance> conformances;
  bool unchecked = false;
  bool fast_math = false;
  // The most registers that a thread may take on a GPU; 0 leaves that to the compiler.
  uint32_t max_registers = 0;
  bool line_info = false;
  // See kiln.v1.CreateKernelRequest.
  bool repeatable = false;
  // What errors call the kernel; by default, its entry point's name.
  std::string label;
};

// A compiled entry point, loaded on the session's adapter.
class Kernel {
 public:
  using Origin = KernelOrigin;
  struct WireSignature;

  struct Info {
    Signature signature;
    std::vector<Diagnostic> warnings;
    Origin origin = Origin::kCompiled;
    KernelStatistics statistics;
    std::shared_ptr<const WireSignature> wire_signature;
  };

  Kernel(SharedHandle handle, Info info)
      : handle_(std::move(handle)), info_(std::make_shared<const Info>(std::move(info))) {}

  uint64_t handle() const { return handle_->value(); }
  const Signature& signature() const { return info_->signature; }
  const std::vector<Diagnostic>& warnings() const { return info_->warnings; }
  Origin origin() const { return info_->origin; }
  const KernelStatistics& statistics() const { return info_->statistics; }

  // Not for users: the signature by which arguments are packed.
  const WireSignature& wire_signature() const { return *info_->wire_signature; }

 private:
  SharedHandle handle_;
  std::shared_ptr<const Info> info_;
};

// What the compiler said, if `status` is the error of a kernel that did not compile.
std::vector<Diagnostic> DiagnosticsOf(const absl::Status& status);

}  // namespace kiln
