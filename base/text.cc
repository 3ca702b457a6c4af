#include "base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace kiln {
namespace {

struct CodePoints {
  uint32_t first;
  uint32_t last;
};

// Unicode 15's controls, format characters and separators of lines and paragraphs (the categories
// Cc, Cf, Zl and Zp), with the fillers that are drawn as nothing.
constexpr auto kUnprintable = std::to_array<CodePoints>({
    {0x0, 0x1f},        {0x7f, 0x9f},       {0xad, 0xad},       {0x34f, 0x34f},
    {0x600, 0x605},     {0x61c, 0x61c},     {0x6dd, 0x6dd},     {0x70f, 0x70f},
    {0x890, 0x891},     {0x8e2, 0x8e2},     {0x115f, 0x1160},   {0x180e, 0x180e},
    {0x200b, 0x200f},   {0x2028, 0x202e},   {0x2060, 0x206f},   {0x3164, 0x3164},
    {0xfeff, 0xfeff},   {0xffa0, 0xffa0},   {0xfff9, 0xfffb},   {0x110bd, 0x110bd},
    {0x110cd, 0x110cd}, {0x13430, 0x1343f}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a},
    {0xe0000, 0xe007f},
});

bool IsUnprintable(uint32_t code_point) {
  const auto* range = std::ranges::lower_bound(kUnprintable, code_point, {}, &CodePoints::last);
  return range != kUnprintable.end() && range->first <= code_point;
}

struct Character {
  uint32_t code_point;
  size_t size_bytes;
};

// Nothing if `text`, which is not empty, does not start with UTF-8.
std::optional<Character> FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t size_bytes = std::countl_one(lead);
  if (size_bytes == 0) return Character{lead, 1};
  if (size_bytes == 1 || size_bytes > std::min<size_t>(4, text.size())) return std::nullopt;
  uint32_t code_point = lead & (0x7f >> size_bytes);
  for (const char byte : text.substr(1, size_bytes - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    code_point = code_point << 6 | (byte & 0x3f);
  }
  constexpr std::array<uint32_t, 3> kLeastOfSize = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
  if (code_point < kLeastOfSize[size_bytes - 2] || code_point > 0x10ffff || is_surrogate) {
    return std::nullopt;
  }
  return Character{code_point, size_bytes};
}

std::string SpelledOut(uint32_t value) {
  if (value <= 0xff) return Format("\\x{:02x}", value);
  return value <= 0xffff ? Format("\\u{:04x}", value) : Format("\\U{:08x}", value);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = FirstCharacter(text);
    const auto [value, size_bytes] =
        character.value_or(Character{static_cast<uint8_t>(text.front()), 1});
    if (!character || IsUnprintable(value)) {
      result += SpelledOut(value);
    } else {
      result += text.substr(0, size_bytes);
    }
    text.remove_prefix(size_bytes);
  }
  return result;
}

}  // namespace kiln
