#include "server/render/frame/variants.h"

#include <algorithm>
#include <array>

#include "kernels/render/files.h"

namespace kiln::render {
namespace {

// On an adapter without waves, only the variant with checks runs these.
constexpr auto kKernelsForWaves =
    std::to_array<std::string_view>({"rasterize", "trace", "shadow", "trees/cull"});

v1::KernelSource SourceOf(const std::string& name, const Variant& variant) {
  v1::KernelSource source;
  source.set_file_name(name + ".slang");
  for (const auto& [file, text] : KernelFiles()) {
    (file == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[file]) =
        text;
  }
  source.mutable_options()->set_unchecked(!variant.checked);
  source.mutable_options()->set_fast_math(true);
  // These would take up to 128, and gain more from twice the waves than they lose by spills.
  if (name == "draw" || name == "rasterize" || name == "trace" || name == "shadow") {
    source.mutable_options()->set_max_registers(64);
  }
  if (name == "project") source.mutable_options()->set_max_registers(96);
  // With fewer it spills more, and CUDA keeps a kernel's stack for every thread that the GPU could
  // run, which comes to hundreds of megabytes.
  if (name == "classic/compose") source.mutable_options()->set_max_registers(255);
  if (variant.checked) {
    (*source.mutable_defines())["WAVES_EVERYWHERE"] = "1";
    // With a check at each access, a copy of each function for each call takes minutes to compile.
    (*source.mutable_defines())["ForceInline"] = "noinline";
  }
  if (!variant.features.empty()) (*source.mutable_defines())["FEATURES"] = variant.features;
  return source;
}

}  // namespace

runtime::BuiltinKernel RenderKernel(std::string_view name, const Variant& variant) {
  runtime::BuiltinKernel kernel = {
      std::string(name) + (variant.checked ? " checked " : " ") + variant.features,
      [name = std::string(name), variant] { return SourceOf(name, variant); }};
  if (!variant.features.empty()) {
    kernel.general =
        std::make_shared<runtime::BuiltinKernel>(RenderKernel(name, {variant.checked}));
  }
  return kernel;
}

runtime::KernelList GeneralKernels(bool has_hardware_waves) {
  runtime::KernelList kernels;
  for (const auto& [file, text] : KernelFiles()) {
    if (!text.contains("[shader(")) continue;
    const std::string_view name = file.substr(0, file.rfind('.'));
    if (has_hardware_waves || !std::ranges::contains(kKernelsForWaves, name)) {
      kernels.push_back(RenderKernel(name));
    }
  }
  return kernels;
}

}  // namespace kiln::render
