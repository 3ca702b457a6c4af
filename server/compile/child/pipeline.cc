#include "server/compile/child/pipeline.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <absl/strings/ascii.h>

#include "base/crypto.h"
#include "kernels/prelude/files.h"
#include "server/compile/common/diagnostics.h"
#include "server/compile/common/files.h"
#include "server/compile/confinement.h"

namespace kiln::compile {
namespace {

// CUDA's limit, which every target keeps, so that a kernel that works on one works on all.
constexpr uint32_t kMaxSharedBytes = 48 << 10;
constexpr std::string_view kSlangPrelude = "slang_prelude.h";
// A folder that cannot take this is full.
constexpr size_t kProbeBytes = 1 << 20;
// What every GPU can keep to.
constexpr uint32_t kFewestRegisters = 24;
constexpr uint32_t kMostRegisters = 255;

absl::StatusOr<std::unique_ptr<Toolchain>> OpenToolchain(const Target& target,
                                                         const std::filesystem::path& folder) {
  if (const backends::Traits* traits = backends::FindTraits(target.backend)) {
    switch (traits->code_format) {
      case backends::CodeFormat::kCubin:
        return OpenNvrtc(target.architecture, folder);
      case backends::CodeFormat::kAmdCodeObject:
        return OpenHiprtc(target.architecture, folder);
      case backends::CodeFormat::kSharedObject:
        return OpenHostCompiler(target.architecture, folder);
      case backends::CodeFormat::kSpirv:
        return OpenClang(target.architecture, folder);
    }
  }
  return FailedPrecondition("there is no compiler for the back end '{}'", target.backend);
}

std::vector<std::string> MacrosOf(const Target& target) {
  std::vector<std::string> macros = {"KILN_" + absl::AsciiStrToUpper(target.backend)};
  if (!backends::FindTraits(target.backend, target.architecture)->has_hardware_waves) {
    macros.emplace_back("KILN_SOFTWARE_WAVES");
  }
  return macros;
}

// The prelude's Slang.
std::string Builtins() {
  std::string text;
  for (const auto& [name, file] : PreludeFiles()) {
    if (name.ends_with(".slang")) text += file;
  }
  return text;
}

absl::Status CheckOptions(const v1::CompileOptions& options) {
  const uint32_t limit = options.max_registers();
  if (limit == 0 || (limit >= kFewestRegisters && limit <= kMostRegisters)) return absl::OkStatus();
  return Refusal("", Format("max_registers is {}; it takes {} to {}, or 0 for no limit", limit,
                            kFewestRegisters, kMostRegisters));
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
  KILN_RETURN_IF_ERROR(
      ConfineThread({.readable = pipeline.toolchain_->InstalledPaths(), .scratch = folder}));
  return pipeline;
}

absl::StatusOr<internal::CompiledKernel> Pipeline::Compile(const v1::KernelSource& source) {
  KILN_RETURN_IF_ERROR(CheckOptions(source.options()));
  if (!translator_) {
    KILN_ASSIGN_OR_RETURN(translator_, Translator::Create(MacrosOf(target_), Builtins()));
    if (const absl::Status status = WriteHeaders(); !status.ok()) return BlameFolder(status);
  }
  KILN_ASSIGN_OR_RETURN(const Translation translation, translator_->Translate(source));
  absl::StatusOr<Binary> compiled = toolchain_->Compile(translation, source.options());
  if (!compiled.ok()) return BlameFolder(compiled.status());
  Binary& binary = *compiled;
  if (binary.statistics.shared_bytes() > kMaxSharedBytes) {
    return Refusal("", Format("the kernel has {} bytes of groupshared memory; the limit is {}",
                              binary.statistics.shared_bytes(), kMaxSharedBytes));
  }
  internal::CompiledKernel kernel;
  binary.statistics.set_code_bytes(binary.code.size());
  kernel.set_toolchain(ToValidUtf8(toolchain_->Name()));
  *kernel.mutable_code() = std::move(binary.code);
  *kernel.mutable_statistics() = std::move(binary.statistics);
  *kernel.mutable_signature() = translation.layout.signature;
  kernel.mutable_warnings()->Assign(translation.warnings.begin(), translation.warnings.end());
  return kernel;
}

absl::Status Pipeline::WriteHeaders() const {
  KILN_RETURN_IF_ERROR(WriteFile(folder_ / kSlangPrelude, translator_->prelude()));
  for (const auto& [name, text] : PreludeFiles()) {
    KILN_RETURN_IF_ERROR(WriteFile(folder_ / name, text));
  }
  return absl::OkStatus();
}

absl::Status Pipeline::BlameFolder(const absl::Status& error) const {
  // Not every toolchain says why it could not write.
  const absl::Status probe = WriteFile(folder_ / "probe", std::string(kProbeBytes, 0));
  unlink((folder_ / "probe").c_str());
  if (TellsOfFullDisk(probe.message()) ||
      (!absl::IsInvalidArgument(error) && TellsOfFullDisk(error.message()))) {
    return DiskFullError(folder_.parent_path());
  }
  const auto is_there = [&](std::string_view name) { return ReadFile(folder_ / name).ok(); };
  if (is_there(kSlangPrelude) && std::ranges::all_of(std::views::keys(PreludeFiles()), is_there)) {
    return error;
  }
  return Aborted("the compiler's files in {} were removed, or cannot be written: {}",
                 folder_.string(), error.message());
}

}  // namespace kiln::compile
