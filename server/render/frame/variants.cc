#include "server/render/frame/variants.h"

#include <algorithm>
#include <array>

#include "kernels/render/files.h"

namespace kiln::render {
namespace {

struct KernelNeeds {
  std::string_view name;
  // Or 0 for no limit.
  uint32_t max_registers = 0;
  // On an adapter without waves, only the variant with checks runs it.
  bool needs_waves = false;
};

constexpr auto kNeeds = std::to_array<KernelNeeds>({
    {"project", 96},
    {.name = "trees/cull", .needs_waves = true},
    // These would take up to 128, and gain more from twice the waves than they lose by spills.
    {"rasterize", 64, true},
    {"trace", 64, true},
    {"shadow", 64, true},
    {"draw", 64},
    // With fewer it spills more, and CUDA keeps a kernel's stack for every thread that the GPU
    // could run, which comes to hundreds of megabytes.
    {"classic/compose", 255},
});

KernelNeeds NeedsOf(std::string_view name) {
  const auto* found = std::ranges::find(kNeeds, name, &KernelNeeds::name);
  return found != kNeeds.end() ? *found : KernelNeeds{name};
}

v1::KernelSource SourceOf(const std::string& name, const Variant& variant) {
  v1::KernelSource source;
  source.set_file_name(name + ".slang");
  for (const auto& [file, text] : KernelFiles()) {
    (file == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[file]) =
        text;
  }
  source.mutable_options()->set_unchecked(!variant.checked);
  source.mutable_options()->set_fast_math(true);
  source.mutable_options()->set_max_registers(NeedsOf(name).max_registers);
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
    if (has_hardware_waves || !NeedsOf(name).needs_waves) {
      kernels.push_back(RenderKernel(name));
    }
  }
  return kernels;
}

}  // namespace kiln::render
