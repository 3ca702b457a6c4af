#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/status.h"

namespace kiln {

// Rounds up to a multiple of `step`. The caller has bounded `value`, so that this cannot wrap.
constexpr uint64_t RoundUp(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

constexpr uint64_t DivideRoundingUp(uint64_t value, uint64_t divisor) {
  return (value / divisor) + (value % divisor == 0 ? 0 : 1);
}

// Bytes that are known to lie inside a buffer. Every offset from a client passes through here.
class ByteRange {
 public:
  // What a range is checked against, and how errors call it.
  struct Bounds {
    std::string_view name;  // Such as "buffer 'depth'".
    uint64_t size_bytes = 0;
  };

#ifdef __cpp_lib_format  // See base/format.h.
  // OUT_OF_RANGE unless the bytes lie inside `bounds`. Without a size, the range runs to the end.
  // `action` is a noun for the error, such as "write".
  static absl::StatusOr<ByteRange> Within(Bounds bounds, uint64_t offset,
                                          std::optional<uint64_t> size, std::string_view action) {
    if (offset > bounds.size_bytes || size.value_or(0) > bounds.size_bytes - offset) {
      return OutOfRange("{}{} at offset {} exceeds {} ({} bytes)", action,
                        size ? Format(" of {} bytes", *size) : "", offset, bounds.name,
                        bounds.size_bytes);
    }
    return ByteRange(offset, size.value_or(bounds.size_bytes - offset));
  }
#endif

  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }

  bool Overlaps(const ByteRange& other) const {
    return offset_ < other.offset_ + other.size_ && other.offset_ < offset_ + size_;
  }

 private:
  ByteRange(uint64_t offset, uint64_t size) : offset_(offset), size_(size) {}

  uint64_t offset_;
  uint64_t size_;
};

}  // namespace kiln
