#include "server/render/frame/variants.h"

#include "kernels/render/files.h"

namespace kiln::render {
namespace {

v1::KernelSource SourceOf(const std::string& name, const Variant& variant) {
  v1::KernelSource source;
  source.set_file_name(name + ".slang");
  for (const auto& [file, text] : KernelFiles()) {
    (file == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[file]) =
        text;
  }
  source.mutable_options()->set_unchecked(!variant.checked);
  source.mutable_options()->set_fast_math(true);
  // These two would take up to 128, and gain more from twice the waves than they lose by spills.
  if (name == "draw" || name == "rasterize") source.mutable_options()->set_max_registers(64);
  // With fewer it spills more, and CUDA keeps a kernel's stack for every thread that the GPU could
  // run, which comes to hundreds of megabytes.
  if (name == "classic/compose") source.mutable_options()->set_max_registers(255);
  if (variant.checked) (*source.mutable_defines())["WAVES_EVERYWHERE"] = "1";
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
    // Without waves, only the variant with checks rasterises.
    if (!text.contains("[shader(") || (file == "rasterize.slang" && !has_hardware_waves)) continue;
    kernels.push_back(RenderKernel(file.substr(0, file.rfind('.'))));
  }
  return kernels;
}

}  // namespace kiln::render
