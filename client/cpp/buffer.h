#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/byte_range.h"
#include "base/status.h"
#include "client/cpp/handle.h"
#include "client/cpp/stream.h"
#include "proto/arguments.h"

namespace kiln {

// A vector, array or span whose elements are their bytes.
template <typename Range>
concept PlainRange = std::ranges::contiguous_range<Range> &&
                     std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

struct TransferOptions {
  // In bytes.
  uint64_t offset = 0;
  Stream stream;
};

// Device memory.
class Buffer {
 public:
  Buffer(SharedHandle handle, uint64_t size_bytes, std::string_view label);

  uint64_t handle() const { return handle_->value(); }
  uint64_t size_bytes() const { return size_bytes_; }
  ByteRange::Bounds bounds() const { return {.name = name_, .size_bytes = size_bytes_}; }

  // Writes after what the stream already holds. Returns once it has taken the caller's bytes.
  absl::Status WriteBytes(std::span<const std::byte> data,
                          const TransferOptions& options = {}) const;
  template <PlainRange Range>
  absl::Status Write(const Range& data, const TransferOptions& options = {}) const {
    return WriteBytes(std::as_bytes(std::span(data)), options);
  }

  // Waits for what the stream already holds, and reads.
  absl::Status ReadBytes(std::span<std::byte> data, const TransferOptions& options = {}) const;
  // The same for all of the buffer.
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(const Stream& stream = {}) const {
    if (size_bytes_ % sizeof(Element) != 0) {
      return InvalidArgument("{} ({} bytes) is no whole number of {}-byte elements", name_,
                             size_bytes_, sizeof(Element));
    }
    std::vector<Element> elements(size_bytes_ / sizeof(Element));
    KILN_RETURN_IF_ERROR(
        ReadBytes(std::as_writable_bytes(std::span(elements)), {.stream = stream}));
    return elements;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): arguments are written as plain values.
  operator Argument() const { return BufferHandle{handle()}; }

 private:
  SharedHandle handle_;
  uint64_t size_bytes_;
  std::string name_;
};

}  // namespace kiln
