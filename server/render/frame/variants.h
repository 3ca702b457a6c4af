// The ways in which the renderer's kernels are compiled.

#pragma once

#include <string>
#include <string_view>

#include "server/runtime/kernel_sources.h"

namespace kiln::render {

struct Variant {
  // With bounds checks, and with the code for GPUs even on the CPU.
  bool checked = false;
  // Features::Define of all that it can do. If this is empty, it can do everything.
  std::string features;
};

// The entry point of the file in kernels/render with the same name.
runtime::BuiltinKernel RenderKernel(std::string_view name, const Variant& variant = {});

// All that an adapter needs to draw anything without checks. See backends::Traits.
runtime::KernelList GeneralKernels(bool has_hardware_waves);

}  // namespace kiln::render
