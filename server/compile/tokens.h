// Splitting Slang or C++ into words and signs, as far as searching and amending it needs.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kiln::compile {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kQuoted, kSign };

  Kind kind = Kind::kSign;
  std::string_view gap;  // The space and comments before it.
  std::string_view text;
  bool in_directive = false;  // It is on a line of the preprocessor.
};

// The tokens' gaps and texts add up to `code`, into which they point. The last one has no text.
std::vector<Token> Tokenize(std::string_view code);

// These know the names that types have in Slang's output.
bool IsIntegerType(std::string_view name);
// An integer of 8 or 16 bits, or a vector of them.
bool IsNarrowIntegerType(std::string_view name);
// Any but a struct of the source's, or a template.
bool IsBuiltInType(std::string_view name);

}  // namespace kiln::compile
