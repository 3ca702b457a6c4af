#include "server/compile/toolchain/program.h"

#include <chrono>
#include <system_error>

#include <absl/strings/str_split.h>
#include <sys/mman.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "server/compile/common/diagnostics.h"
#include "server/compile/common/files.h"

namespace kiln::compile {
namespace {

// Compilers exit with 1 for these too, though the source is not at fault.
bool BlamesTheMachine(std::string_view log) {
  return log.contains("memory exhausted") || log.contains("out of memory allocating") ||
         TellsOfFullDisk(log);
}

}  // namespace

std::optional<std::filesystem::path> FindProgram(const std::string& name) {
  const std::string search_path = name.contains('/') ? "." : EnvironmentValue("PATH");
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    std::error_code missing;
    auto path = std::filesystem::canonical(std::filesystem::path(folder) / name, missing);
    if (!missing) return path;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> RunCompiler(const std::vector<std::string>& command) {
  // In memory, since it must be able to tell of a full disk.
  const UniqueFd log(memfd_create("log", MFD_CLOEXEC));
  if (!log) return SystemError("cannot create the compiler's log");
  KILN_ASSIGN_OR_RETURN(ChildProcess process,
                        ChildProcess::Start({.command = command,
                                             .descriptors = {{STDOUT_FILENO, log.get()},
                                                             {STDERR_FILENO, log.get()}}}));
  std::optional<ExitStatus> exit;
  while (!exit) exit = process.Wait(std::chrono::hours(1));

  KILN_ASSIGN_OR_RETURN(std::string text, ReadFile(log, "the compiler's log"));
  if (exit->succeeded()) return text;
  if (exit->code == 1 && !BlamesTheMachine(text)) return CompileError(ParseDownstreamLog(text));
  return Internal("{} {}: {}", command.front(), exit->Describe(), text);
}

}  // namespace kiln::compile
