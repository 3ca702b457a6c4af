#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::fuzz {

// A fuzzer's input, read as a row of choices. Once it has run out, every choice is 0.
class Choices {
 public:
  Choices(const uint8_t* data, size_t size) : left_(reinterpret_cast<const char*>(data), size) {}

  bool empty() const { return left_.empty(); }

  // Fewer, at the end.
  std::string_view Bytes(size_t count) {
    const std::string_view taken = left_.substr(0, count);
    left_.remove_prefix(taken.size());
    return taken;
  }

  template <typename Number>
  Number Any() {
    Number number = {};
    Bytes(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  size_t Below(size_t bound) { return (bound <= 256 ? Any<uint8_t>() : Any<uint32_t>()) % bound; }

 private:
  std::string_view left_;
};

}  // namespace kiln::fuzz
