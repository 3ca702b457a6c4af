#include "server/worker/confine_worker.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <system_error>

#include <absl/strings/str_split.h>
#include <link.h>
#include <unistd.h>

#include "backends/driver_files.h"
#include "backends/registry.h"
#include "base/environment.h"
#include "server/compile/confinement.h"

namespace kiln::worker {
namespace {

namespace fs = std::filesystem;

// Where a driver, or a library that is loaded late, may be found.
std::set<fs::path> LibraryFolders() {
  std::set<fs::path> folders = {"/usr/local/lib", "/nix/store"};
  const auto add_loaded = [](dl_phdr_info* library, size_t /*size*/, void* all) {
    std::error_code missing;
    static_cast<std::set<fs::path>*>(all)->insert(
        fs::canonical(library->dlpi_name, missing).parent_path());
    return 0;
  };
  dl_iterate_phdr(add_loaded, &folders);
  const std::string search_path = EnvironmentValue("LD_LIBRARY_PATH");
  for (const std::string_view folder : absl::StrSplit(search_path, ':', absl::SkipEmpty()))
    folders.emplace(folder);
  // Among its tables, the loader's cache has each library's path as a C string.
  std::ifstream cache("/etc/ld.so.cache");
  std::set<std::string> cached;
  for (std::string text; std::getline(cache, text, '\0');) {
    if (text.starts_with('/') && text.contains(".so"))
      cached.insert(text.substr(0, text.rfind('/')));
  }
  folders.insert(cached.begin(), cached.end());
  return folders;
}

// Each has its own library loaded into the worker, which writes files and talks to other processes.
bool IsProfiled() {
  return !EnvironmentValue("NVTX_INJECTION64_PATH").empty() ||
         !EnvironmentValue("CUDA_INJECTION64_PATH").empty() ||
         !EnvironmentValue("ROCP_TOOL_LIBRARIES").empty();
}

}  // namespace

absl::StatusOr<std::string_view> ConfineWorker(const internal::WorkerOptions& options) {
  // Without the folder, kernels are kept only in memory.
  std::error_code ignored;
  fs::create_directories(options.cache_folder(), ignored);

  KILN_ASSIGN_OR_RETURN(const backends::Backend backend, backends::FindBackend(options.backend()));
  std::vector<fs::path> of_compiler;
  if (backend.keep_files_in != nullptr) {
    if (access(options.cache_folder().c_str(), W_OK) != 0) {
      return FailedPrecondition("its driver needs a --cache-folder that it can write in");
    }
    of_compiler = backend.keep_files_in(fs::absolute(options.cache_folder()) / "driver");
  }

  if (!options.is_sole()) backends::AvoidContextServers();
  if (options.is_unconfined()) return "";
  if (options.is_sole() && backends::HasContextServer(options.backend())) {
    return "it is not confined, since it uses MPS";
  }
  if (options.is_sole() && IsProfiled()) return "it is not confined, since it is being profiled";

  backends::DriverFiles driver = backends::FilesOfDriver(options.backend());
  compile::FileRights rights = {
      .readable = {"/proc/self", "/proc/sys", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat",
                   "/proc/filesystems", "/proc/version", "/proc/self/exe", "/sys", "/etc/localtime",
                   "/etc/machine-id", "/dev/random", "/dev/urandom"},
      .writable = {"/dev/null", "/dev/zero"},
      .scratch = options.cache_folder(),
      .hidden = {options.hidden_paths().begin(), options.hidden_paths().end()}};
  rights.readable.append_range(LibraryFolders());
  rights.readable.append_range(driver.readable);
  rights.writable.append_range(driver.writable);
  rights.readable.append_range(of_compiler);
  KILN_RETURN_IF_ERROR(compile::ConfineThread(rights));
  KILN_RETURN_IF_ERROR(compile::FilterSystemCalls());
  return "";
}

}  // namespace kiln::worker
