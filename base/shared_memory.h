#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"

namespace kiln {

// Makes zeroed memory that other processes can map. It is sealed at its size, so that no holder of
// the descriptor can shrink it under another. `name` shows in /proc.
absl::StatusOr<UniqueFd> CreateSharedMemory(const char* name, uint64_t size_bytes);

// Whole pages, mapped for reading and, unless it says otherwise, for writing.
class Mapping {
 public:
  enum class Access : uint8_t { kRead, kReadAndWrite };

  // All of a CreateSharedMemory descriptor.
  static absl::StatusOr<Mapping> Of(const UniqueFd& memory);
  // Some of its pages.
  static absl::StatusOr<Mapping> OfPart(const UniqueFd& memory, uint64_t offset,
                                        uint64_t size_bytes, Access access);
  // Zeroed, and this process's alone.
  static absl::StatusOr<Mapping> Anonymous(uint64_t size_bytes);

  std::byte* data() const { return bytes_.get(); }
  uint64_t size_bytes() const { return bytes_.get_deleter().size_bytes; }

 private:
  struct Unmap {
    uint64_t size_bytes;
    void operator()(std::byte* bytes) const;
  };

  Mapping(std::byte* bytes, uint64_t size_bytes) : bytes_(bytes, Unmap{size_bytes}) {}

  std::unique_ptr<std::byte, Unmap> bytes_;
};

}  // namespace kiln
