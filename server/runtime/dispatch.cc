#include "server/runtime/dispatch.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "base/byte_range.h"

namespace kiln::runtime {
namespace {

// The least that any back end allows.
constexpr std::array<uint64_t, 3> kMaxGroups = {(uint64_t{1} << 31) - 1, 65535, 65535};
// Thread ids are 32 bits wide.
constexpr uint64_t kMaxThreads = uint64_t{1} << 32;

absl::StatusOr<std::array<uint32_t, 3>> GroupsFor(const Kernel& kernel,
                                                  std::array<uint64_t, 3> threads) {
  std::array<uint32_t, 3> groups = {};
  for (size_t axis = 0; axis < groups.size(); ++axis) {
    const uint64_t size = kernel.group_size[axis];
    const uint64_t limit = std::min(kMaxGroups[axis], kMaxThreads / size) * size;
    if (threads[axis] > limit) {
      return InvalidArgument("{}: {} threads along {} exceed the limit of {}", kernel.name,
                             threads[axis], "xyz"[axis], limit);
    }
    groups[axis] = DivideRoundingUp(threads[axis], size);
  }
  return groups;
}

}  // namespace

absl::StatusOr<Dispatch> Dispatch::Create(std::shared_ptr<const Kernel> kernel,
                                          std::array<uint64_t, 3> threads,
                                          std::string_view packed_arguments,
                                          FindBuffer find_buffer) {
  if (packed_arguments.size() != kernel->signature.argument_bytes()) {
    return InvalidArgument("{} takes {} bytes of packed arguments, not {}", kernel->name,
                           kernel->signature.argument_bytes(), packed_arguments.size());
  }
  Dispatch dispatch = {.launch = {.kernel = kernel->id, .group_size = kernel->group_size}};
  KILN_ASSIGN_OR_RETURN(dispatch.launch.groups, GroupsFor(*kernel, threads));
  dispatch.launch.arguments.assign_range(std::as_bytes(std::span(packed_arguments)));

  for (const BufferSlot& slot : kernel->buffer_slots) {
    std::byte* place = &dispatch.launch.arguments[slot.offset_bytes];
    BufferHandle handle = {};
    std::memcpy(&handle, place, sizeof handle);
    absl::StatusOr<SharedBuffer> buffer = find_buffer(handle);
    // Bytes left over mean that the kernel and its caller disagree on the element's layout.
    if (buffer.ok() && slot.element_bytes != 0 &&
        (*buffer)->size_bytes() % slot.element_bytes != 0) {
      buffer = InvalidArgument("{} ({} bytes) is no whole number of {}-byte elements",
                               (*buffer)->name(), (*buffer)->size_bytes(), slot.element_bytes);
    }
    if (!buffer.ok()) {
      return InContext(Format("{}: argument '{}'", kernel->name, slot.path), buffer.status());
    }
    const backends::DeviceAddress address = (*buffer)->address();
    std::memcpy(place, &address, sizeof address);
    if (slot.element_bytes != 0) {
      const uint64_t count = (*buffer)->size_bytes() / slot.element_bytes;
      std::memcpy(place + sizeof address, &count, sizeof count);
    }
    dispatch.buffers.push_back(*std::move(buffer));
  }
  dispatch.kernel = std::move(kernel);
  return dispatch;
}

}  // namespace kiln::runtime
