#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <string_view>

namespace kiln {

// Takes values from the front of a binary file. Past the end it gives zeros, and remembers that.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::little)
      : rest_(bytes), order_(order) {}

  std::string_view rest() const { return rest_; }
  bool is_cut_short() const { return is_cut_short_; }

  // Fewer, at the end.
  std::string_view TakeBytes(size_t count) {
    is_cut_short_ |= count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename Number>
  Number Take() {
    std::array<char, sizeof(Number)> bytes = {};
    TakeBytes(bytes.size()).copy(bytes.data(), bytes.size());
    if (order_ != std::endian::native) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

 private:
  std::string_view rest_;
  std::endian order_;
  bool is_cut_short_ = false;
};

}  // namespace kiln
