#include <algorithm>
#include <array>
#include <utility>

#include "backends/opencl/architecture.h"
#include "base/environment.h"
#include "server/compile/common/files.h"
#include "server/compile/rewrite/wrapper.h"
#include "server/compile/toolchain/program.h"
#include "server/compile/toolchain/spirv_kernel.h"
#include "server/compile/toolchain/toolchain.h"
#include "server/compile/toolchain/vendor_library.h"

namespace kiln::compile {
namespace {

// The three must be of one release, since each reads what the last one wrote.
constexpr const char* kClangProgram = "clang-19";
constexpr const char* kLlvmLibrary = "libLLVM.so.19.1";
constexpr const char* kTranslatorProgram = "llvm-spirv-19";
constexpr std::string_view kNeed =
    "OpenCL kernels need clang 19 and llvm-spirv 19, as from conda-forge, on the PATH or by "
    "KILN_CLANG";

// clang-format off
constexpr auto kClangFlags = std::to_array<const char*>({
    "--no-default-config", "-xhip", "--offload=spirv64", "--cuda-device-only", "-nogpulib",
    "-nogpuinc", "-nostdinc", "-std=c++17", "-emit-llvm", "-c",
    // IR that is fit to be optimised, which MakeSpirvKernel does.
    "-O2", "-Xclang", "-disable-llvm-passes",
    // As in Slang, integers wrap. The prelude puns types, and narrows in braces.
    "-fwrapv", "-fno-strict-aliasing", "-Wno-c++11-narrowing",
    // What ParseDownstreamLog reads.
    "-w", "-fno-show-column", "-fno-caret-diagnostics",
});
// clang-format on

struct Installation {
  std::filesystem::path clang;
  std::filesystem::path translator;
  llvm::Api llvm;
  std::string banner;
};

absl::StatusOr<Installation> FindInstallation() {
  const std::string named = EnvironmentValue("KILN_CLANG");
  const std::string name = named.empty() ? kClangProgram : named;
  const std::optional<std::filesystem::path> clang = FindProgram(name);
  if (!clang) return FailedPrecondition("{}, but there is no {}", kNeed, name);
  const absl::StatusOr<std::string> banner = RunCompiler({*clang, "--version"});
  if (!banner.ok() || !banner->contains("clang version 19.")) {
    return FailedPrecondition("{}, but {} is not that clang", kNeed, clang->string());
  }
  const auto translator = FindProgram(clang->parent_path() / kTranslatorProgram).or_else([] {
    return FindProgram(kTranslatorProgram);
  });
  if (!translator) return FailedPrecondition("{}, but there is no {}", kNeed, kTranslatorProgram);
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                        FindLibrary("OpenCL kernels need clang's LLVM", "KILN_LLVM_LIBRARY",
                                    {InstallPrefix(*clang) / "lib" / kLlvmLibrary, kLlvmLibrary}));
  KILN_ASSIGN_OR_RETURN(const llvm::Api api, llvm::Api::Find(library));
  return Installation{*clang, *translator, api, banner->substr(0, banner->find('\n'))};
}

class Clang final : public Toolchain {
 public:
  Clang(Installation installed, backends::SpirvArchitecture architecture,
        std::filesystem::path folder)
      : installed_(std::move(installed)), architecture_(architecture), folder_(std::move(folder)) {}

  std::string Name() const override {
    return installed_.banner.substr(0, installed_.banner.find(" ("));
  }

  std::string Version() const override {
    return Format("{} {} {}", installed_.banner, FileIdentity(library()),
                  FileIdentity(installed_.translator));
  }

  // Not their whole prefixes, which could be a home folder.
  std::vector<std::filesystem::path> InstalledPaths() const override {
    return {installed_.clang, InstallPrefix(installed_.clang) / "lib", installed_.translator,
            InstallPrefix(installed_.translator) / "lib"};
  }

  absl::StatusOr<Binary> Compile(const Translation& translation,
                                 const v1::CompileOptions& options) override {
    const std::string source = folder_ / "kernel.hip";
    const std::string bitcode = folder_ / "kernel.bc";
    const std::string output = folder_ / "kernel.spv";
    KILN_RETURN_IF_ERROR(
        WriteFile(source, WrapForSpirv(translation, options, architecture_.is_cpu)));
    KILN_RETURN_IF_ERROR(RunCompiler(ClangCommand(translation, source, bitcode)).status());

    KILN_ASSIGN_OR_RETURN(const std::string raw, ReadFile(bitcode));
    KILN_ASSIGN_OR_RETURN(const auto module, LlvmModule::Parse(installed_.llvm, raw));
    Binary binary;
    KILN_ASSIGN_OR_RETURN(binary.statistics, MakeSpirvKernel(*module, architecture_,
                                                             translation.layout.group_threads()));
    KILN_ASSIGN_OR_RETURN(const std::string edited, module->Bitcode());
    KILN_RETURN_IF_ERROR(WriteFile(bitcode, edited));

    KILN_RETURN_IF_ERROR(
        RunCompiler({installed_.translator, "--spirv-max-version=1.3", bitcode, "-o", output})
            .status());
    KILN_ASSIGN_OR_RETURN(binary.code, ReadFile(output));
    return binary;
  }

 private:
  std::filesystem::path library() const {
    return LibraryOf(reinterpret_cast<void*>(installed_.llvm.ContextCreate));
  }

  std::vector<std::string> ClangCommand(const Translation& translation, const std::string& source,
                                        const std::string& output) const {
    std::vector<std::string> command = {installed_.clang};
    command.append_range(kClangFlags);
    // As on the CPU adapter, results do not depend on whether the processor can fuse.
    const bool fuses = !architecture_.is_cpu && !translation.is_precise();
    command.emplace_back(fuses ? "-ffp-contract=on" : "-ffp-contract=off");
    if (architecture_.is_cpu) command.emplace_back("-DKILN_TAKES_TURNS");
    command.insert(command.end(), {"-I" + folder_.string(), source, "-o", output});
    return command;
  }

  const Installation installed_;
  const backends::SpirvArchitecture architecture_;
  const std::filesystem::path folder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Toolchain>> OpenClang(const std::string& architecture,
                                                     const std::filesystem::path& folder) {
  const auto known = backends::FindSpirvArchitecture(architecture);
  if (!known) return FailedPrecondition("OpenCL has no architecture {}", architecture);
  KILN_ASSIGN_OR_RETURN(Installation installed, FindInstallation());
  return std::make_unique<Clang>(std::move(installed), *known, folder);
}

}  // namespace kiln::compile
