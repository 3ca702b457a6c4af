#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <string>

#include "base/status.h"

namespace kiln::soak {

// What a process holds.
struct Footprint {
#ifdef __SANITIZE_ADDRESS__
  static constexpr int64_t kSlackKib = 512 << 10;  // It holds freed memory back, on purpose.
#else
  static constexpr int64_t kSlackKib = 8 << 10;
#endif

  static Footprint Of(uint32_t process) {
    const std::filesystem::path folder = Format("/proc/{}", process);
    Footprint found = {
        .descriptors = std::ranges::distance(std::filesystem::directory_iterator(folder / "fd"))};
    std::ifstream status(folder / "status");
    for (std::string word; status >> word;) {
      if (word == "Threads:") status >> found.threads;
      if (word == "RssAnon:") status >> found.memory_kib;
    }
    std::ifstream maps(folder / "maps");
    for (std::string line; std::getline(maps, line);) {
      found.shared_mappings += line.contains("memfd:") ? 1 : 0;
    }
    return found;
  }

  // gRPC's pool of threads comes and goes, and the allocator keeps some freed memory.
  bool HasGrownFrom(const Footprint& before) const {
    return descriptors > before.descriptors || shared_mappings > before.shared_mappings ||
           threads > before.threads + 4 || memory_kib > before.memory_kib + kSlackKib;
  }

  std::string Describe() const {
    return Format("{} KiB, {} descriptors, {} shared mappings, {} threads", memory_kib, descriptors,
                  shared_mappings, threads);
  }

  int64_t memory_kib = 0;
  int64_t descriptors = 0;
  int64_t shared_mappings = 0;
  int64_t threads = 0;
};

}  // namespace kiln::soak
