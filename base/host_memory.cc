#include "base/host_memory.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>
#include <unistd.h>

namespace kiln {

uint64_t HostMemoryBytes(const std::filesystem::path& root) {
  uint64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // NUMBER:CONTROLLER:PATH, where version 2 has no controller.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    // Each group above this one binds it too. In a container, only the top one can be seen.
    for (auto group = std::filesystem::path(fields[2]).relative_path();;
         group = group.parent_path()) {
      std::ifstream limit(root / "sys/fs/cgroup" / fields[1] / group / file);
      if (uint64_t bytes = 0; limit >> bytes) least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace kiln
