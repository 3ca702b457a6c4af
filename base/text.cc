#include "base/text.h"

#include <cstdint>

#include <absl/strings/ascii.h>

namespace kiln {

std::string Printable(std::string_view text) {
  std::string result;
  for (size_t index = 0; index < text.size(); ++index) {
    // The controls from U+0080 to U+009F are 0xC2 and then their own number.
    const bool wide_control = text[index] == '\xC2' && index + 1 < text.size() &&
                              (static_cast<uint8_t>(text[index + 1]) & 0xE0) == 0x80;
    if (wide_control) ++index;
    if (wide_control || absl::ascii_iscntrl(text[index])) {
      result += Format("\\x{:02x}", static_cast<uint8_t>(text[index]));
    } else {
      result += text[index];
    }
  }
  return result;
}

}  // namespace kiln
