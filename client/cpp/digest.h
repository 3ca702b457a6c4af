// Keys that stand for content.

#pragma once

#include <array>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

namespace kiln {

using Digest = std::array<std::byte, 16>;

// XXH3's 128 bits, over each part's size in 8 little-endian bytes and then its content. It runs at
// about the speed of memory, and is no defence against someone who seeks a collision.
Digest DigestOfBytes(std::span<const std::span<const std::byte>> parts);

// Of the bytes of vectors, arrays, spans and strings.
template <std::ranges::contiguous_range... Parts>
  requires(std::is_trivially_copyable_v<std::ranges::range_value_t<Parts>> && ...)
Digest DigestOf(const Parts&... parts) {
  const std::array<std::span<const std::byte>, sizeof...(Parts)> bytes = {
      std::as_bytes(std::span(parts))...};
  return DigestOfBytes(bytes);
}

}  // namespace kiln
