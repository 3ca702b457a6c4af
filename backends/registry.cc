#include "backends/registry.h"

#include <algorithm>
#include <array>

namespace kiln::backends {

#define KILN_ENTRY(Name) &k##Name##Traits,

std::span<const Traits* const> AllTraits() {
  static constexpr std::array kAll = {KILN_FOR_EACH_BACKEND(KILN_ENTRY)};
  return kAll;
}

const Traits* FindTraits(std::string_view name) {
  const auto found = std::ranges::find(AllTraits(), name, &Traits::name);
  return found != AllTraits().end() ? *found : nullptr;
}

const Traits* FindTraits(std::string_view name, std::string_view architecture) {
  const Traits* traits = FindTraits(name);
  if (traits == nullptr || traits->of_architecture == nullptr) return traits;
  return &traits->of_architecture(architecture);
}

std::vector<const char*> VisibilityVariables() {
  std::vector<const char*> names;
  for (const Traits* traits : AllTraits()) {
    for (const char* name : traits->visibility_variables) {
      if (!std::ranges::contains(names, std::string_view(name))) names.push_back(name);
    }
  }
  return names;
}

}  // namespace kiln::backends
