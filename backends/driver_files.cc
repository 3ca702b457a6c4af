#include "backends/driver_files.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <system_error>

#include "base/environment.h"

namespace kiln::backends {
namespace {

constexpr const char* kMpsVariable = "CUDA_MPS_PIPE_DIRECTORY";

std::vector<std::filesystem::path> DevicesStartingWith(
    std::initializer_list<std::string_view> prefixes) {
  std::vector<std::filesystem::path> devices;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/dev", error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::ranges::any_of(prefixes,
                            [&](std::string_view each) { return name.starts_with(each); })) {
      devices.push_back(*entry);
    }
  }
  return devices;
}

}  // namespace

DriverFiles FilesOfDriver(std::string_view backend) {
  if (backend == "cpu") return {};
  // WSL's GPUs are behind dxg, and Tegra's behind nvmap, nvgpu and nvhost.
  DriverFiles files = {
      .readable = {"/proc/driver", "/proc/devices", "/proc/modules", "/usr/share", "/etc/nvidia"},
      .writable = DevicesStartingWith({"nvidia", "nvmap", "nvgpu", "nvhost", "kfd", "dri", "dxg"})};
  // NVIDIA's driver names its threads there, and gives error 304 if it cannot (NVIDIA/OpenShell
  // issue 1486).
  files.writable.emplace_back("/proc/self/task");
  if (const std::string path = EnvironmentValue("KILN_HIP_LIBRARY"); !path.empty()) {
    std::error_code missing;
    files.readable.push_back(std::filesystem::canonical(path, missing).parent_path());
  }
  return files;
}

bool HasContextServer(std::string_view backend) {
  const std::string folder = EnvironmentValue(kMpsVariable);
  std::error_code missing;
  return backend == "cuda" &&
         std::filesystem::exists(
             std::filesystem::path(folder.empty() ? "/tmp/nvidia-mps" : folder) / "control",
             missing);
}

void AvoidContextServers() { setenv(kMpsVariable, "/nonexistent", /*replace=*/1); }

}  // namespace kiln::backends
