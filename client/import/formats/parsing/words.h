// Text files, as lines, words and numbers. Each Take removes what it returns from its argument.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln {

// `bytes` without a byte order mark. If that says UTF-16, they are converted into `storage`.
std::string_view AsUtf8(std::string_view bytes, std::string& storage);

// A line ends with LF, CR or both.
std::string_view TakeLine(std::string_view& text);

// Every control character counts as a space, since files are padded with NUL and Ctrl-Z.
std::string_view Trimmed(std::string_view text);
// Empty if there is none.
std::string_view TakeWord(std::string_view& text);

// Takes what C's printf writes in any locale or version, such as "+1e3", "0,5" and "-1.#IND".
std::optional<double> ParseNumber(std::string_view word);
std::optional<int64_t> ParseInteger(std::string_view word);

// These two fail with a message that quotes the word.
absl::StatusOr<double> TakeNumber(std::string_view& text);
absl::StatusOr<int64_t> TakeInteger(std::string_view& text);

}  // namespace kiln
