#include "backends/opencl/opencl_files.h"

#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>

#include <absl/strings/str_split.h>
#include <dlfcn.h>

#include "backends/opencl/opencl_api.h"
#include "base/environment.h"

namespace kiln::backends {
namespace {

using Path = std::filesystem::path;

// The folder above the `lib` in which a library lies, however deep. Empty if there is none.
Path PrefixOf(const Path& library) {
  for (Path folder = library.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename() == "lib" || folder.filename() == "lib64") return folder.parent_path();
  }
  return {};
}

// Where loaders look. Each is a library, a file that names one, or a folder of such files.
std::vector<Path> Registrations() {
  Dl_info loader = {};
  dladdr(reinterpret_cast<void*>(Opencl().clGetPlatformIDs), &loader);
  std::vector<Path> places = {"/etc/OpenCL/vendors",
                              PrefixOf(loader.dli_fname) / "etc/OpenCL/vendors"};
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"}) {
    places.append_range(std::vector<std::string>(
        absl::StrSplit(EnvironmentValue(variable), ':', absl::SkipEmpty())));
  }
  return places;
}

// Adds `place`, and the installations of the drivers that it stands for.
void AddDrivers(const Path& place, std::vector<Path>& paths) {
  std::error_code missing;
  if (!place.is_absolute() || !std::filesystem::exists(place, missing)) return;
  paths.push_back(place);
  if (std::filesystem::is_directory(place, missing)) {
    for (const auto& file : std::filesystem::directory_iterator(place, missing)) {
      if (file.is_regular_file(missing)) AddDrivers(file, paths);
    }
  } else if (place.extension() == ".icd") {
    std::string library;
    std::getline(std::ifstream(place), library);
    if (Path(library).extension() != ".icd") AddDrivers(library, paths);
  } else if (const Path prefix = PrefixOf(place); !prefix.empty()) {
    // Not the whole prefix, which could be a home folder.
    for (const char* part : {"bin", "lib", "lib64", "share/pocl"}) paths.push_back(prefix / part);
  } else {
    paths.push_back(place.parent_path());
  }
}

// PoCL never deletes what it has compiled.
void EmptyIfLarge(const Path& folder) {
  constexpr uintmax_t kMostBytes = 1 << 30;
  uintmax_t size_bytes = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    const uintmax_t own_bytes = file->file_size(error);
    if (!error) size_bytes += own_bytes;
  }
  if (size_bytes > kMostBytes) std::filesystem::remove_all(folder, error);
  std::filesystem::create_directories(folder, error);
}

}  // namespace

std::vector<Path> KeepOpenclFilesIn(const Path& folder) {
  EmptyIfLarge(folder);
  for (const char* variable : {"POCL_CACHE_DIR", "NEO_CACHE_DIR"}) {
    setenv(variable, folder.c_str(), /*replace=*/1);
  }
  std::vector<Path> paths = {"/usr/bin"};  // PoCL runs a linker and llvm-spirv.
  if (!LoadOpencl().ok()) return paths;
  for (const Path& place : Registrations()) AddDrivers(place, paths);
  return paths;
}

}  // namespace kiln::backends
