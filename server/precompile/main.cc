// precompile KILN_COMPILER BACKEND ARCHITECTURE OUTPUT: a step of the build. It writes a
// compile::KernelBundle of the daemon's own kernels, with the general variants of the renderer's.

#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>
#include <ranges>
#include <utility>
#include <vector>

#include "base/status.h"
#include "server/compile/compiler.h"
#include "server/compile/kernel_bundle.h"
#include "server/render/frame/variants.h"
#include "server/runtime/kernel_sources.h"

namespace kiln::precompile {
namespace {

using compile::Compiler;

std::vector<v1::KernelSource> SourcesFor(const backends::Traits& traits) {
  runtime::KernelList kernels = render::GeneralKernels(traits.has_hardware_waves);
  kernels.append_range(runtime::RuntimeKernels());
  std::vector<v1::KernelSource> sources;
  for (const runtime::BuiltinKernel& kernel : kernels) {
    sources.push_back(kernel.source());
  }
  return sources;
}

absl::Status WriteBundle(const char* program, const compile::Target& target, const char* output) {
  const backends::Traits* traits = backends::FindTraits(target.backend, target.architecture);
  if (traits == nullptr) return InvalidArgument("there is no back end '{}'", target.backend);
  const std::vector<v1::KernelSource> sources = SourcesFor(*traits);
  std::vector<std::promise<absl::StatusOr<Compiler::Result>>> results(sources.size());
  Compiler compiler({.program = program,
                     .target = target,
                     .max_children = 2});  // Drawing takes one as long as all else does.
  for (auto [source, promise] : std::views::zip(sources, results)) {
    compiler.Compile(
        source, [&promise](auto result) { promise.set_value(std::move(result)); }, {},
        Compiler::Author::kDaemon);
  }

  std::ofstream file(output, std::ios::binary);
  for (auto [source, promise] : std::views::zip(sources, results)) {
    const absl::StatusOr<Compiler::Result> result = promise.get_future().get();
    if (!result.ok()) return InContext(source.file_name(), result.status());
    file << compile::KernelBundle::Entry(source, *result->kernel);
  }
  return file.flush() ? absl::OkStatus() : SystemError("cannot write {}", output);
}

}  // namespace
}  // namespace kiln::precompile

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 5 ? kiln::precompile::WriteBundle(argv[1], {argv[2], argv[3]}, argv[4])
                : kiln::InvalidArgument("it takes KILN_COMPILER BACKEND ARCHITECTURE OUTPUT");
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "precompile: " << status.message() << '\n';
  return EXIT_FAILURE;
}
