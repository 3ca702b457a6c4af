#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include "server/compile/common/files.h"
#include "server/compile/rewrite/wrapper.h"
#include "server/compile/target.h"
#include "server/compile/toolchain/program.h"
#include "server/compile/toolchain/shared_object.h"
#include "server/compile/toolchain/toolchain.h"

namespace kiln::compile {
namespace {

// The largest frame in what -fstack-usage writes: lines of a name, a size and a kind.
uint32_t StackBytes(std::string_view report) {
  uint32_t largest = 0;
  for (const std::string_view line : absl::StrSplit(report, '\n')) {
    const std::vector<std::string_view> columns = absl::StrSplit(line, '\t');
    if (uint32_t size = 0; columns.size() > 1 && absl::SimpleAtoi(columns[1], &size)) {
      largest = std::max(largest, size);
    }
  }
  return largest;
}

class HostCompiler final : public Toolchain {
 public:
  HostCompiler(std::string_view processor, std::filesystem::path folder)
      : processor_flag_(Format("-march={}", processor)), folder_(std::move(folder)) {}

  absl::Status Probe() {
    KILN_ASSIGN_OR_RETURN(const std::string banner, Run({"--version"}));
    // Its predefined macros name each feature of the processor that it will use.
    KILN_ASSIGN_OR_RETURN(const std::string macros, Run({"-dM", "-E", "-xc++", "/dev/null"}));
    KILN_ASSIGN_OR_RETURN(machine_, Run({"-dumpmachine"}));
    absl::StripAsciiWhitespace(&machine_);
    version_ = banner + macros;
    return absl::OkStatus();
  }

  std::string Name() const override { return version_.substr(0, version_.find('\n')); }
  std::string Version() const override { return version_; }

  // Not the whole prefix, which could be a home folder.
  std::vector<std::filesystem::path> InstalledPaths() const override {
    const std::filesystem::path prefix =
        FindProgram(command_.front()).transform(InstallPrefix).value_or("/usr");
    return {prefix / "bin",    prefix / "lib", prefix / "lib64", prefix / "libexec",
            prefix / machine_, "/usr/bin",     "/usr/libexec"};
  }

  absl::StatusOr<Binary> Compile(const Translation& translation,
                                 const v1::CompileOptions& options) override {
    const std::string source = folder_ / "kernel.cc";
    const std::string output = folder_ / "kernel.so";
    Precompile(folder_ / PreludeHeader(options));
    KILN_RETURN_IF_ERROR(WriteFile(source, WrapForCpu(translation, options)));
    std::vector<std::string> arguments = {source, "-o", output,
                                          options.line_info() ? "-g1" : "-g0"};
    arguments.append_range(std::array{"-fstack-usage", "-dumpbase", "kernel", "-dumpdir"});
    arguments.push_back(folder_ / "");
    arguments.append_range(kSharedObjectLinkFlags);
    KILN_RETURN_IF_ERROR(Run(arguments).status());
    Binary binary;
    KILN_ASSIGN_OR_RETURN(binary.code, ReadFile(output));
    KILN_ASSIGN_OR_RETURN(const std::string stack_report, ReadFile(folder_ / "kernel.su"));
    binary.statistics.set_shared_bytes(SharedBytes(binary.code));
    binary.statistics.set_stack_bytes(StackBytes(stack_report));
    return binary;
  }

 private:
  // It costs more than it saves one compile, so it waits for a second. GCC finds the result by
  // itself, and does without if there is none.
  void Precompile(const std::string& header) {
    if (++uses_by_header_[header] == 2 && !Run({"-xc++-header", header}).ok()) {
      unlink((header + ".gch").c_str());
    }
  }

  absl::StatusOr<std::string> Run(const std::vector<std::string>& arguments) const {
    std::vector<std::string> command = command_;
    command.append_range(kSharedObjectFlags);
    command.push_back(processor_flag_);
    command.push_back("-I" + folder_.string());
    command.append_range(arguments);
    return RunCompiler(command);
  }

  const std::vector<std::string> command_ = HostCompilerCommand();
  const std::string processor_flag_;
  const std::filesystem::path folder_;
  std::string version_;
  std::string machine_;  // Such as "x86_64-linux-gnu".
  std::map<std::string, int> uses_by_header_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Toolchain>> OpenHostCompiler(const std::string& architecture,
                                                            const std::filesystem::path& folder) {
  const bool is_native = architecture == "x86_64";
  if (!is_native && architecture != kPortableCpuArchitecture) {
    return FailedPrecondition("CPU kernels are compiled for x86_64, not for {}", architecture);
  }
  auto compiler = std::make_unique<HostCompiler>(is_native ? "native" : architecture, folder);
  if (const absl::Status status = compiler->Probe(); !status.ok()) {
    return FailedPrecondition("CPU kernels need g++ 12 or later, as `c++` or in CXX ({})",
                              status.message());
  }
  return compiler;
}

}  // namespace kiln::compile
