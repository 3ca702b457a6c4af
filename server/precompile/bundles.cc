#include "server/precompile/bundles.h"

#include "server/precompile/files.h"

namespace kiln::precompile {

std::string_view BundleFor(const compile::Target& target) {
  const backends::Traits& traits = *backends::FindTraits(target.backend);
  for (const auto& [file, bytes] : Files()) {
    const std::string_view architecture = file.substr(0, file.rfind('.'));
    if (traits.runs_code_for(target.architecture, architecture)) return bytes;
  }
  return {};
}

}  // namespace kiln::precompile
