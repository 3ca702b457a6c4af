// What drivers open besides their libraries, for a worker that is confined before it starts one.

#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace kiln::backends {

struct DriverFiles {
  std::vector<std::filesystem::path> readable;
  std::vector<std::filesystem::path> writable;
};

// Some may not exist.
DriverFiles FilesOfDriver(std::string_view backend);

// Whether a server runs in whose context the back end's driver would put this process's work, as
// NVIDIA's MPS does. A fault of any of its clients then reaches all.
bool HasContextServer(std::string_view backend);
// Has drivers find no such server. Call it before the process has a second thread.
void AvoidContextServers();

}  // namespace kiln::backends
