#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln::compile {

// What Slang's output calls the entry point, whatever the source calls it.
inline constexpr const char* kEntryFunction = "kiln_entry";

// Where a launch's arguments lie: the header, the globals, then the entry point's parameters.
struct ArgumentLayout {
  struct Parameter {
    uint32_t offset_bytes = 0;
    uint32_t size_bytes = 0;
  };

  v1::Signature signature;
  // Padded so that what follows has the alignment of every type.
  uint32_t globals_bytes = 0;
  // These are the last of the signature's parameters.
  std::vector<Parameter> entry_parameters;
};

// What Slang makes of a kernel.
struct Translation {
  std::string code;  // CUDA source, without the prelude.
  ArgumentLayout layout;
  std::vector<v1::Diagnostic> warnings;

  // Slang leaves out the globals of a kernel that uses none.
  bool uses_globals() const { return code.contains("SLANG_globalParams"); }
};

}  // namespace kiln::compile
