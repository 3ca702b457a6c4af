#include "server/compile/pipeline.h"

#include <utility>

#include <absl/strings/ascii.h>

#include "kernels/prelude/files.h"
#include "server/compile/confinement.h"
#include "server/compile/files.h"
#include "server/compile/sha256.h"

namespace kiln::compile {
namespace {

absl::StatusOr<std::unique_ptr<Toolchain>> OpenToolchain(const Target& target,
                                                         const std::filesystem::path& folder) {
  if (target.backend == "cuda") return OpenNvrtc(target.architecture, folder);
  if (target.backend == "hip" && target.architecture == "host") {
    return OpenHostCompiler("x86_64", folder);
  }
  if (target.backend == "cpu") return OpenHostCompiler(target.architecture, folder);
  return FailedPrecondition("there is no compiler for the back end '{}'", target.backend);
}

}  // namespace

absl::StatusOr<Pipeline> Pipeline::Create(const Target& target,
                                          const std::filesystem::path& folder) {
  Pipeline pipeline;
  pipeline.target_ = target;
  pipeline.folder_ = folder;
  KILN_ASSIGN_OR_RETURN(pipeline.toolchain_, OpenToolchain(target, folder));
  // This program's bytes stand for the prelude, the wrapper's generator and the flags.
  KILN_ASSIGN_OR_RETURN(const std::string program, ReadFile("/proc/self/exe"));
  pipeline.fingerprint_ =
      Sha256(Format("{}\n{}\n{}\n{}\n{}", Sha256(program), Translator::Version(), target.backend,
                    target.architecture, pipeline.toolchain_->Version()));
  KILN_RETURN_IF_ERROR(ConfineThread(pipeline.toolchain_->InstalledPaths(), folder));
  return pipeline;
}

absl::StatusOr<internal::CompiledKernel> Pipeline::Compile(const v1::KernelSource& source) {
  if (!translator_) {
    KILN_ASSIGN_OR_RETURN(translator_, StartSlang());
  }
  KILN_ASSIGN_OR_RETURN(const Translation translation, translator_->Translate(source));
  internal::CompiledKernel kernel;
  KILN_ASSIGN_OR_RETURN(*kernel.mutable_code(), toolchain_->Compile(translation, source.options()));
  *kernel.mutable_signature() = translation.layout.signature;
  kernel.mutable_warnings()->Assign(translation.warnings.begin(), translation.warnings.end());
  return kernel;
}

absl::StatusOr<Translator> Pipeline::StartSlang() const {
  KILN_ASSIGN_OR_RETURN(Translator translator,
                        Translator::Create("KILN_" + absl::AsciiStrToUpper(target_.backend)));
  KILN_RETURN_IF_ERROR(WriteFile(folder_ / "slang_prelude.h", translator.prelude()));
  for (const auto& [name, text] : PreludeFiles()) {
    KILN_RETURN_IF_ERROR(WriteFile(folder_ / name, text));
  }
  return translator;
}

}  // namespace kiln::compile
