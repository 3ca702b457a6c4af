// Users' text, in messages and logs.

#pragma once

#include <string>
#include <string_view>

#include <absl/strings/escaping.h>

#include "base/format.h"

namespace kiln {

// The start of `text`, cut between UTF-8 characters, with "..." where it was longer.
inline std::string Shortened(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  while (max_bytes > 0 && (text[max_bytes] & 0xc0) == 0x80) --max_bytes;
  return Format("{}...", text.substr(0, max_bytes));
}

// Spells out, as in "\x1b" and "\u202e", whatever could drive a terminal, break a line, or hide or
// reorder text, and each byte that is not UTF-8. It leaves other characters alone.
std::string Printable(std::string_view text);

// In quotes, shortened, and printable.
inline std::string Quoted(std::string_view text) {
  return Format("'{}'", Printable(absl::Utf8SafeCEscape(Shortened(text, 256))));
}

// What errors call an object: "buffer 'depth'", or "the buffer" if it has no label.
inline std::string ObjectName(std::string_view kind, std::string_view label) {
  return label.empty() ? Format("the {}", kind) : Format("{} {}", kind, Quoted(label));
}

}  // namespace kiln
