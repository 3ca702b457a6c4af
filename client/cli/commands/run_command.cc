// client/python/kiln/mujoco/_standin/_job.py reads these variables, and sets them for `install`.

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include <absl/strings/str_split.h>
#include <unistd.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/console/terminal.h"

namespace kiln::cli {
namespace {

// As shells have them.
constexpr int kCannotExecute = 126;
constexpr int kCommandNotFound = 127;

// The folder of the Python package whose `sitecustomize` installs the stand-in.
absl::StatusOr<std::filesystem::path> FindBootFolder() {
  // This program lies within the wheel's package, or in the archive beside it.
  std::vector<std::filesystem::path> packages = {SiblingProgram(".."),
                                                 SiblingProgram("../python/kiln")};
  const std::vector<std::string> searched =
      absl::StrSplit(EnvironmentValue("PYTHONPATH"), ':', absl::SkipEmpty());
  for (const std::string& folder : searched) packages.emplace_back(folder + "/kiln");
  for (const std::filesystem::path& package : packages) {
    std::error_code absent;
    std::filesystem::path boot = canonical(package / "mujoco/_standin/boot", absent);
    if (!absent) return boot;
  }
  return NotFound("Kiln's Python package is neither beside this program nor in PYTHONPATH");
}

// With the time, the name still tells this process from a later one of the same number.
std::string NewJobName() {
  timespec now = {};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const auto uptime = std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  return Format("{}-{}", getpid(), uptime.count());
}

// Leaves the variable as it is if `value` is empty.
void Export(const char* name, const std::string& value) {
  if (!value.empty()) setenv(name, value.c_str(), 1);
}

}  // namespace

absl::Status BecomeJob(const std::string& address, const RunOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string boot, FindBootFolder());
  const std::string others = EnvironmentValue("PYTHONPATH");
  Export("PYTHONPATH", others.empty() ? boot : Format("{}:{}", boot, others));
  Export("KILN_BOOT_FOLDER", boot);
  Export("KILN_JOB", NewJobName());
  Export("KILN_ADDRESS", address);
  Export("KILN_ADAPTER", options.adapter);

  std::vector<char*> words(options.command.begin(), options.command.end());
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  const int exit_status = errno == ENOENT ? kCommandNotFound : kCannotExecute;
  const absl::Status failure = SystemError("cannot run {}", Quoted(words.front()));
  Remark(failure.message());
  std::_Exit(exit_status);
}

}  // namespace kiln::cli
