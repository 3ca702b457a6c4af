#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <slang.h>

#include "base/status.h"
#include "kiln/v1/kernel.pb.h"
#include "server/compile/common/translation.h"
#include "server/compile/slang/slang_types.h"

namespace kiln::compile {

// Slang, which translates a kernel into CUDA source for every target. Not thread-safe.
class Translator {
 public:
  static std::string_view Version();

  // Takes some tenths of a second, and 200 MiB. Every source is given `target_macros`, and sees
  // the Slang declarations in `builtins`.
  static absl::StatusOr<Translator> Create(std::vector<std::string> target_macros,
                                           const std::string& builtins);

  // The C++ that all of Slang's output relies on.
  const std::string& prelude() const { return prelude_; }

  // Reads no file but those in `source`. An error is a CompileError.
  absl::StatusOr<Translation> Translate(const v1::KernelSource& source);

 private:
  Translator() = default;

  SlangPointer<slang::IGlobalSession> slang_;
  std::vector<std::string> target_macros_;
  std::string prelude_;
};

}  // namespace kiln::compile
