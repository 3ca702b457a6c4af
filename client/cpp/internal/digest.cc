#include "client/cpp/digest.h"

#include <bit>
#include <cstdint>
#include <cstring>

#include <boost/hash2/xxh3.hpp>

namespace kiln {
namespace {

// Boost leaves it to the compiler to use vectors, which takes this and -O3.
[[gnu::flatten]] void Absorb(boost::hash2::xxh3_128& state, std::span<const std::byte> bytes) {
  state.update(bytes.data(), bytes.size());
}

}  // namespace

Digest DigestOfBytes(std::span<const std::span<const std::byte>> parts) {
  static_assert(std::endian::native == std::endian::little);
  boost::hash2::xxh3_128 state;
  for (const std::span<const std::byte> part : parts) {
    const uint64_t size_bytes = part.size();
    Absorb(state, std::as_bytes(std::span(&size_bytes, 1)));
    Absorb(state, part);
  }
  Digest digest = {};
  std::memcpy(digest.data(), state.result().data(), digest.size());
  return digest;
}

}  // namespace kiln
