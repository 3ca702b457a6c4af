// Every back end. The target `registry` links their traits and no driver, so the front and clients
// may use it. The target `drivers` links the rest.

#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "backends/driver.h"

// In order of preference. The folder of back end X defines kXTraits in its target `traits`, and
// XBackend() in the target that has the folder's name.
#define KILN_FOR_EACH_BACKEND(APPLY) APPLY(Cuda) APPLY(Hip) APPLY(Cpu) APPLY(Opencl)

namespace kiln::backends {

#define KILN_DECLARE_BACKEND(Name)     \
  extern const Traits k##Name##Traits; \
  Backend Name##Backend();
KILN_FOR_EACH_BACKEND(KILN_DECLARE_BACKEND)

std::span<const Traits* const> AllTraits();

// Null if there is no such back end.
const Traits* FindTraits(std::string_view name);

// Those of its adapters that have `architecture`.
const Traits* FindTraits(std::string_view name, std::string_view architecture);

// The visibility variables of all of them, each once.
std::vector<const char*> VisibilityVariables();

// This alone is in `drivers`.
absl::StatusOr<Backend> FindBackend(std::string_view name);

}  // namespace kiln::backends
