#include "server/compile/constants.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <vector>

#include <absl/strings/str_cat.h>

#include "server/compile/tokens.h"

namespace kiln::compile {
namespace {

using Tokens = std::span<const Token>;

// How Slang starts each. It goes on `TYPE NAME = VALUE;`.
constexpr std::string_view kConstantStart = "__device__ static const";
constexpr size_t kConstantStartTokens = 3;

// With one space for each gap, and no line directives.
std::string OnOneLine(Tokens tokens, auto spell) {
  std::string text;
  for (const Token& token : tokens) {
    if (!token.in_directive) absl::StrAppend(&text, token.gap.empty() ? "" : " ", spell(token));
  }
  return text;
}

class ConstantAmender {
 public:
  std::string Amend(std::string_view code) {
    const std::vector<Token> tokens = Tokenize(code);
    for (auto at = tokens.begin(); at != tokens.end(); ++at) {
      if (!at->text.empty() &&
          code.substr(at->text.data() - code.data()).starts_with(kConstantStart)) {
        const auto end = std::ranges::find(at, tokens.end(), ";", &Token::text);
        const auto equals = std::ranges::find(at, end, "=", &Token::text);
        if (end != tokens.end() && equals != end) {
          result_ += at->gap;
          Declare({at + kConstantStartTokens, equals - 1}, equals[-1].text, {equals + 1, end});
          at = end;
          continue;
        }
      }
      absl::StrAppend(&result_, at->gap, Use(*at));
    }
    return std::move(result_);
  }

 private:
  void Declare(Tokens type_tokens, std::string_view name, Tokens value) {
    const std::string type = OnOneLine(type_tokens, [](const Token& token) { return token.text; });
    const auto spell = [&](const Token& token) {
      const auto found = literals_.find(token.text);
      return found == literals_.end() ? Use(token) : found->second;
    };
    const bool is_literal = IsLiteral(value);
    if (is_literal) {
      absl::StrAppend(&result_, kConstantStart, type, " ", name, " =");
    } else {
      absl::StrAppend(&result_, "__device__ inline", type, " ", name, "() { return");
    }
    for (const Token& token : value) {
      absl::StrAppend(&result_, token.gap, is_literal ? spell(token) : Use(token));
    }
    result_ += is_literal ? ";" : "; }";
    if (is_literal) {
      const std::string text = OnOneLine(value, spell);
      literals_[name] = text.ends_with('}') ? type + text : absl::StrCat("(", text, ")");
    } else {
      functions_.insert(name);
    }
  }

  // Whether it has only literals, constants that are such, and the types and braces around them.
  bool IsLiteral(Tokens value) const {
    for (size_t i = 0; i < value.size(); ++i) {
      const Token& token = value[i];
      if (token.in_directive) continue;
      const std::string_view next = i + 1 < value.size() ? value[i + 1].text : "";
      if (token.kind == Token::Kind::kName) {
        // The prelude gets its infinity by an overflow, which is no constant.
        if (functions_.contains(token.text) || token.text == "SLANG_INFINITY") return false;
        if (next == "(" && !IsIntegerType(token.text) && token.text != "__half") return false;
      } else if (token.kind == Token::Kind::kSign) {
        const bool is_part_of_number =
            token.text == "-" && !next.empty() && value[i + 1].gap.empty();
        if (!is_part_of_number && !std::string_view("{}()<>,").contains(token.text)) return false;
      }
    }
    return true;
  }

  std::string Use(const Token& token) const {
    return absl::StrCat(token.text, functions_.contains(token.text) ? "()" : "");
  }

  std::string result_;
  std::map<std::string_view, std::string> literals_;  // Each as an expression, by its name.
  std::set<std::string_view> functions_;
};

}  // namespace

std::string AmendConstants(std::string_view code) { return ConstantAmender().Amend(code); }

}  // namespace kiln::compile
