#include "base/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace kiln {

absl::StatusOr<UniqueFd> CreateSharedMemory(const char* name, uint64_t size_bytes) {
  UniqueFd memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(size_bytes)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError("cannot make {} bytes of shared memory", size_bytes);
  }
  return memory;
}

absl::StatusOr<Mapping> Mapping::Of(const UniqueFd& memory) {
  struct stat file = {};
  if (fstat(memory.get(), &file) != 0) return SystemError("cannot measure shared memory");
  return OfPart(memory, 0, file.st_size, Access::kReadAndWrite);
}

absl::StatusOr<Mapping> Mapping::OfPart(const UniqueFd& memory, uint64_t offset,
                                        uint64_t size_bytes, Access access) {
  const int rights = access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE;
  void* bytes =
      mmap(nullptr, size_bytes, rights, MAP_SHARED, memory.get(), static_cast<off_t>(offset));
  if (bytes == MAP_FAILED) return SystemError("cannot map {} bytes of shared memory", size_bytes);
  return Mapping(static_cast<std::byte*>(bytes), size_bytes);
}

absl::StatusOr<Mapping> Mapping::Anonymous(uint64_t size_bytes) {
  void* bytes =
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes == MAP_FAILED) return SystemError("cannot map {} bytes of memory", size_bytes);
  return Mapping(static_cast<std::byte*>(bytes), size_bytes);
}

void Mapping::Unmap::operator()(std::byte* bytes) const { munmap(bytes, size_bytes); }

}  // namespace kiln
