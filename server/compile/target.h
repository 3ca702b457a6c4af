#pragma once

#include <string>
#include <string_view>

#include "backends/registry.h"
#include "base/status.h"
#include "base/text.h"

namespace kiln::compile {

// What kernels are compiled for, as in an adapter's listing.
struct Target {
  std::string backend;
  std::string architecture;  // Such as "sm_90", "gfx942" or "x86_64".
};

// The target that a user means by an architecture alone.
inline absl::StatusOr<Target> TargetFor(std::string_view architecture) {
  for (const backends::Traits* traits : backends::AllTraits()) {
    if (auto parsed = traits->parse_architecture(architecture)) {
      return Target{std::string(traits->name), *std::move(parsed)};
    }
  }
  return InvalidArgument("{} is no architecture such as sm_90, gfx942, spirv64 or cpu",
                         Quoted(architecture));
}

// "x86_64" is this machine's own processor. Code for this one runs on any with AVX2.
inline constexpr const char* kPortableCpuArchitecture = "x86-64-v3";

}  // namespace kiln::compile
