#include "server/compile/amd_check.h"

#include <algorithm>
#include <array>
#include <list>
#include <string>
#include <vector>

#include "server/compile/comgr.h"
#include "server/compile/test_compiler.h"

namespace kiln::compile::testing {
namespace {

constexpr auto kArchitectures = std::to_array({"gfx90a", "gfx942", "gfx1100"});

absl::Status CheckEqual(std::string_view what, uint64_t in_code, uint64_t in_signature) {
  if (in_code == in_signature) return absl::OkStatus();
  return Internal("{} is {} in the code object, but {} in the signature", what, in_code,
                  in_signature);
}

absl::Status CheckCode(const Comgr& comgr, const internal::CompiledKernel& compiled,
                       std::string_view architecture) {
  if (!compiled.code().contains(Format("amdgcn-amd-amdhsa--{}", architecture))) {
    return Internal("the code object is for another architecture");
  }
  KILN_ASSIGN_OR_RETURN(Comgr::Kernel kernel, comgr.ReadKernel(compiled.code()));
  const v1::Signature& signature = compiled.signature();
  KILN_RETURN_IF_ERROR(CheckEqual(
      "the group's size", kernel.numbers[".max_flat_workgroup_size"],
      uint64_t{signature.group_size(0)} * signature.group_size(1) * signature.group_size(2)));

  // The first argument holds the globals. Each of the others is one of the last parameters.
  if (kernel.arguments.empty() || std::ssize(kernel.arguments) > signature.parameters_size() + 1) {
    return Internal("the code object has {} arguments", kernel.arguments.size());
  }
  auto parameter = signature.parameters().end() - (std::ssize(kernel.arguments) - 1);
  for (size_t i = 1; i < kernel.arguments.size(); ++i, ++parameter) {
    KILN_RETURN_IF_ERROR(CheckEqual(Format("the offset of '{}'", parameter->name()),
                                    kernel.arguments[i][".offset"], parameter->offset_bytes()));
  }
  Comgr::Numbers& last = kernel.arguments.back();
  return CheckEqual("the arguments' size", last[".offset"] + last[".size"],
                    signature.argument_bytes());
}

}  // namespace

absl::Status CheckForAmd(std::span<const v1::KernelSource> sources) {
  KILN_ASSIGN_OR_RETURN(const Comgr comgr, Comgr::Load(""));
  // The architectures compile side by side, each in one child.
  std::list<Compiler> compilers;
  std::vector<FutureResult> results;
  for (const char* architecture : kArchitectures) {
    Compiler::Options options = OptionsFor({"hip", architecture});
    options.max_children = 1;
    Compiler& compiler = compilers.emplace_back(options);
    for (const v1::KernelSource& source : sources)
      results.push_back(StartCompile(compiler, source));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const char* architecture = kArchitectures[i / sources.size()];
    const absl::StatusOr<Compiler::Result> result = results[i].get();
    const absl::Status status =
        result.ok() ? CheckCode(comgr, *result->kernel, architecture) : result.status();
    if (!status.ok()) {
      return InContext(Format("sources[{}] for {}", i % sources.size(), architecture), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::compile::testing
