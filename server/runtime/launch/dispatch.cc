#include "server/runtime/launch/dispatch.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "base/byte_range.h"
#include "wire/argument_views.h"

namespace kiln::runtime {
namespace {

// The least that any back end allows.
constexpr std::array<uint64_t, 3> kMaxGroups = {(uint64_t{1} << 31) - 1, 65535, 65535};

absl::StatusOr<std::array<uint32_t, 3>> GroupsFor(const Kernel& kernel,
                                                  std::array<uint64_t, 3> threads) {
  std::array<uint32_t, 3> groups = {};
  for (size_t axis = 0; axis < groups.size(); ++axis) {
    const uint64_t size = kernel.group_size[axis];
    const uint64_t limit = std::min(kMaxGroups[axis], kernel.max_threads_per_axis / size) * size;
    if (threads[axis] > limit) {
      return InvalidArgument("{}: {} threads along {} exceed the limit of {}", kernel.name,
                             threads[axis], "xyz"[axis], limit);
    }
    groups[axis] = DivideRoundingUp(threads[axis], size);
  }
  return groups;
}

// What a buffer's address must be a multiple of. A type's alignment divides its size.
uint64_t AlignmentFor(const BufferSlot& slot) {
  constexpr uint64_t kLargest = 16;
  if (slot.element_bytes == 0) return 1;
  if (slot.is_byte_address) return kLargest;
  return std::min(kLargest, uint64_t{1} << std::countr_zero(slot.element_bytes));
}

absl::StatusOr<BufferSpan> SpanFor(const BufferSlot& slot, SharedBuffer buffer,
                                   const v1::ArgumentViews::Buffer& view) {
  if (view.read_only() && slot.writable) {
    return InvalidArgument("{} is given as read-only, but the kernel could write it",
                           buffer->name());
  }
  if (view.offset() % AlignmentFor(slot) != 0) {
    return InvalidArgument("offset {} of {} is no multiple of {}, as this parameter needs",
                           view.offset(), buffer->name(), AlignmentFor(slot));
  }
  const auto size = view.has_size_bytes() ? std::optional(view.size_bytes()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(BufferSpan span,
                        BufferSpan::Of(std::move(buffer), view.offset(), size, "range"));
  // Bytes left over mean that the kernel and its caller disagree on the element's layout.
  if (slot.element_bytes != 0 && span.size_bytes() % slot.element_bytes != 0) {
    return InvalidArgument("{} ({} bytes) is no whole number of {}-byte elements",
                           span.buffer()->name(), span.size_bytes(), slot.element_bytes);
  }
  return span;
}

// A buffer's count of elements follows its address.
size_t CountOffsetOf(const BufferSlot& slot) {
  return slot.offset_bytes + sizeof(backends::DeviceAddress);
}

// Turns the handles in a dispatch's arguments into what the kernel reads.
class SlotBinder {
 public:
  SlotBinder(Dispatch& dispatch, ArgumentViews& views) : dispatch_(dispatch), views_(views) {}

  absl::Status Bind(const BufferSlot& slot, Dispatch::FindBuffer find) {
    KILN_ASSIGN_OR_RETURN(SharedBuffer buffer, find(Load<BufferHandle>(slot.offset_bytes)));
    KILN_ASSIGN_OR_RETURN(const BufferSpan span,
                          SpanFor(slot, buffer, views_.BufferAt(slot.offset_bytes)));
    Store(slot.offset_bytes, span.address());
    if (slot.element_bytes != 0) {
      Store(CountOffsetOf(slot), span.size_bytes() / slot.element_bytes);
    }
    dispatch_.buffers.push_back(std::move(buffer));
    return absl::OkStatus();
  }

  absl::Status Bind(const TextureSlot& slot, Dispatch::FindTexture find) {
    KILN_ASSIGN_OR_RETURN(auto texture, find(Load<TextureHandle>(slot.offset_bytes)));
    KILN_ASSIGN_OR_RETURN(const backends::TextureDescriptor descriptor,
                          BindTexture(slot.type, *texture, views_.TextureAt(slot.offset_bytes)));
    Store(slot.offset_bytes, uint64_t{slot.descriptor_offset_bytes});
    Store(slot.descriptor_offset_bytes, descriptor);
    dispatch_.textures.push_back(std::move(texture));
    return absl::OkStatus();
  }

  // A client must not choose where `printf` writes.
  void DetachLog() {
    if (const uint32_t offset = dispatch_.kernel->signature.log_offset_bytes(); offset != 0) {
      Store(offset, backends::DeviceAddress{0});
    }
  }

 private:
  template <typename Value>
  Value Load(size_t offset) const {
    Value value = {};
    std::memcpy(&value, &dispatch_.launch.arguments[offset], sizeof value);
    return value;
  }

  template <typename Value>
  void Store(size_t offset, const Value& value) {
    std::memcpy(&dispatch_.launch.arguments[offset], &value, sizeof value);
  }

  Dispatch& dispatch_;
  ArgumentViews& views_;
};

}  // namespace

bool Dispatch::HasNoElementsAt(const BufferSlot& slot) const {
  if (slot.element_bytes == 0) return false;
  uint64_t count = 0;
  std::memcpy(&count, &launch.arguments[CountOffsetOf(slot)], sizeof count);
  return count == 0;
}

absl::StatusOr<Dispatch> Dispatch::Create(std::shared_ptr<const Kernel> kernel,
                                          std::array<uint64_t, 3> threads,
                                          std::string_view packed_arguments, FindBuffer find_buffer,
                                          FindTexture find_texture) {
  Dispatch dispatch = {.kernel = kernel,
                       .launch = {.kernel = kernel->id, .group_size = kernel->group_size}};
  ArgumentViews views;
  SlotBinder binder(dispatch, views);
  const size_t block_bytes = kernel->signature.argument_bytes();
  if (packed_arguments.size() < block_bytes || !views.Parse(packed_arguments.substr(block_bytes))) {
    return InvalidArgument("{} takes {} bytes of packed arguments and then any views, not {}",
                           kernel->name, block_bytes, packed_arguments.size());
  }
  KILN_ASSIGN_OR_RETURN(dispatch.launch.groups, GroupsFor(*kernel, threads));
  dispatch.launch.arguments.assign_range(
      std::as_bytes(std::span(packed_arguments).first(block_bytes)));

  const auto bind_all = [&](const auto& slots, auto find) {
    for (const auto& slot : slots) {
      if (const absl::Status status = binder.Bind(slot, find); !status.ok()) {
        return InContext(Format("{}: argument '{}'", kernel->name, slot.path), status);
      }
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(bind_all(kernel->buffer_slots, find_buffer));
  KILN_RETURN_IF_ERROR(bind_all(kernel->texture_slots, find_texture));
  if (!views.FoundAll()) {
    return InvalidArgument("{}: a view repeats another, or has no argument of its kind",
                           kernel->name);
  }
  binder.DetachLog();
  return dispatch;
}

}  // namespace kiln::runtime
