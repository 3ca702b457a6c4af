#include "base/shed_pages.h"

#include <algorithm>
#include <cstdint>
#include <system_error>
#include <thread>

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shared_memory.h"

namespace kiln {
namespace {

// What one page table covers. Linux moves whole tables between addresses that agree within this.
constexpr size_t kTableBytes = 2 << 20;
// Takes about a millisecond.
constexpr size_t kStepBytes = 8 << 20;

// An address for `mapping` that was free a moment ago, or 0.
uintptr_t GoodPlaceFor(std::span<std::byte> mapping) {
  const absl::StatusOr<Mapping> room = Mapping::Anonymous(mapping.size() + kTableBytes);
  if (!room.ok()) return 0;
  const auto start = reinterpret_cast<uintptr_t>(room->data());
  return start + ((reinterpret_cast<uintptr_t>(mapping.data()) - start) % kTableBytes);
}

// In steps, since other threads can map nothing meanwhile.
void UnmapGently(std::span<std::byte> mapping) {
  for (size_t at = 0; at < mapping.size(); at += kStepBytes) {
    munmap(&mapping[at], std::min(kStepBytes, mapping.size() - at));
  }
}

}  // namespace

void ShedPages(std::span<std::byte> mapping) {
  if (mapping.size() <= kStepBytes) return;
  // Before 2.35, glibc's mremap drops the hint.
  const intptr_t address = syscall(SYS_mremap, mapping.data(), mapping.size(), mapping.size(),
                                   MREMAP_MAYMOVE | MREMAP_DONTUNMAP, GoodPlaceFor(mapping));
  if (address == -1) return;  // Before Linux 5.13, the caller's own unmapping does the work.
  const std::span moved(reinterpret_cast<std::byte*>(address), mapping.size());
  try {
    // It keeps the memory alive too, and so is likely the one to free it.
    std::thread(UnmapGently, moved).detach();
  } catch (const std::system_error& /*no thread*/) {
    UnmapGently(moved);
  }
}

}  // namespace kiln
