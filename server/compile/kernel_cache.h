#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "kiln/internal/compiler.pb.h"

namespace kiln::compile {

// A digest of every field of `source`, and of the fingerprint of the child that compiles it.
std::string CacheKey(std::string_view fingerprint, const v1::KernelSource& source);

// Compiled kernels by their keys: those that were used last, in memory and in a folder
// that processes may share. Trouble with that folder only makes lookups miss. Thread-safe.
class KernelCache {
 public:
  using Kernel = std::shared_ptr<const internal::CompiledKernel>;

  // `folder` may be empty, for none. Each other process that shares it may take it a sixteenth
  // over its limit.
  KernelCache(std::filesystem::path folder, uint64_t memory_limit_bytes, uint64_t disk_limit_bytes)
      : folder_(std::move(folder)),
        memory_limit_bytes_(memory_limit_bytes),
        disk_limit_bytes_(disk_limit_bytes) {}

  // Both return null for a miss. What is found on disk is then in memory too.
  Kernel FindInMemory(const std::string& key);
  Kernel FindOnDisk(const std::string& key);

  void Store(const Kernel& kernel);

 private:
  void Remember(const Kernel& kernel);
  // Whether the folder must be trimmed, now that it has grown by `size_bytes`.
  bool UseSlack(uint64_t size_bytes);

  const std::filesystem::path folder_;
  const uint64_t memory_limit_bytes_;
  const uint64_t disk_limit_bytes_;

  std::mutex mutex_;
  std::list<Kernel> by_last_use_;  // The latest is first.
  std::map<std::string, std::list<Kernel>::iterator> by_key_;
  uint64_t memory_bytes_ = 0;
  uint64_t slack_bytes_ = 0;  // What can still be written before the folder is trimmed.
};

}  // namespace kiln::compile
