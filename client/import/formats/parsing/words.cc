#include "client/import/formats/parsing/words.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>

#include <absl/strings/strip.h>
#include <boost/locale/encoding_utf.hpp>

#include "base/text.h"

namespace kiln {
namespace {

// Text that is copied from a web page has these.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// Files are padded with all kinds of control characters. An escape is part of what follows it.
bool IsSpace(char character) {
  return static_cast<uint8_t>(character) <= ' ' && character != '\x1b';
}

// Each gives the size in bytes of the space that is there, or 0.
size_t SpaceAtFront(std::string_view text) {
  if (!text.empty() && IsSpace(text.front())) return 1;
  return text.starts_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

size_t SpaceAtBack(std::string_view text) {
  if (!text.empty() && IsSpace(text.back())) return 1;
  return text.ends_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

std::string_view TakeUntil(std::string_view& text, auto ends) {
  const std::string_view taken(text.begin(), std::ranges::find_if(text, ends));
  text.remove_prefix(taken.size());
  return taken;
}

template <typename Number>
std::optional<Number> ParseWhole(std::string_view word) {
  word = absl::StripPrefix(word, "+");
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return number;
}

absl::Status Expected(std::string_view what, std::string_view word) {
  return word.empty() ? InvalidArgument("it ends where {} should be", what)
                      : InvalidArgument("{} is not {}", Quoted(word), what);
}

}  // namespace

std::string_view AsUtf8(std::string_view bytes, std::string& storage) {
  const bool is_big_endian = absl::ConsumePrefix(&bytes, "\xFE\xFF");
  if (!is_big_endian && !absl::ConsumePrefix(&bytes, "\xFF\xFE")) {
    return absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  }
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (is_big_endian) std::ranges::transform(units, units.begin(), std::byteswap<char16_t>);
  storage = boost::locale::conv::utf_to_utf<char>(units);
  return storage;
}

std::string_view TakeLine(std::string_view& text) {
  const auto line = TakeUntil(text, [](char next) { return next == '\n' || next == '\r'; });
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return line;
}

std::string_view Trimmed(std::string_view text) {
  while (const size_t size = SpaceAtFront(text)) text.remove_prefix(size);
  while (const size_t size = SpaceAtBack(text)) text.remove_suffix(size);
  return text;
}

std::string_view TakeWord(std::string_view& text) {
  while (const size_t size = SpaceAtFront(text)) text.remove_prefix(size);
  const std::string_view start = text;
  while (!text.empty() && SpaceAtFront(text) == 0) text.remove_prefix(1);
  return start.substr(0, start.size() - text.size());
}

std::optional<double> ParseNumber(std::string_view word) {
  if (const std::optional<double> number = ParseWhole<double>(word)) return number;
  if (word.contains("1.#")) return std::numeric_limits<double>::quiet_NaN();
  std::string with_point(word);
  std::ranges::replace(with_point, ',', '.');
  return ParseWhole<double>(with_point);
}

std::optional<int64_t> ParseInteger(std::string_view word) { return ParseWhole<int64_t>(word); }

absl::StatusOr<double> TakeNumber(std::string_view& text) {
  const std::string_view word = TakeWord(text);
  if (const std::optional<double> number = ParseNumber(word)) return *number;
  return Expected("a number", word);
}

absl::StatusOr<int64_t> TakeInteger(std::string_view& text) {
  const std::string_view word = TakeWord(text);
  if (const std::optional<int64_t> number = ParseInteger(word)) return *number;
  return Expected("a whole number", word);
}

}  // namespace kiln
