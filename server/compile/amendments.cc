#include "server/compile/amendments.h"

#include <algorithm>
#include <set>
#include <vector>

#include <absl/strings/str_cat.h>

#include "server/compile/active_lanes.h"
#include "server/compile/constants.h"
#include "server/compile/tokens.h"

namespace kiln::compile {
namespace {

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::contains(choices, text);
}

// It relies on Slang's habits: a binary operator has a space on each side, and a template's `<`
// has none before it.
class Amender {
 public:
  Amender(std::string_view code, bool is_checked, bool marks_all)
      : tokens_(Tokenize(code)),
        endings_(tokens_.size()),
        is_checked_(is_checked),
        marks_all_(marks_all) {
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (At(i).text == "struct") structs_.insert(At(i + 1).text);
      if (IsNarrowIntegerType(At(i).text)) NoteNarrowName(i + 1);
    }
  }

  std::string Run() {
    std::string result;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (i == 0 || At(i - 1).text == ";") marks_statement_ = marks_all_ || IsNarrowStatement(i);
      result += At(i).gap;
      result += At(i).in_directive ? std::string(At(i).text) : Amended(i);
      result += endings_[i];
    }
    return result;
  }

 private:
  using enum Token::Kind;

  // Beyond either end, this is the empty token.
  const Token& At(size_t i) const { return tokens_[std::min(i, tokens_.size() - 1)]; }

  // `i` follows a narrow type, and may go on to make a pointer or an array of it, and declare that.
  void NoteNarrowName(size_t i) {
    while (IsOneOf(At(i).text, {"*", ">"}) || At(i).kind == kNumber ||
           (At(i).text == "," && At(i + 1).kind == kNumber)) {
      ++i;
    }
    if (At(i).kind == kName) narrow_names_.insert(At(i).text);
  }

  // Whether the statement that starts at `i` may compute with integers of 8 or 16 bits.
  bool IsNarrowStatement(size_t i) const {
    for (; !IsOneOf(At(i).text, {";", ""}); ++i) {
      if (IsNarrowIntegerType(At(i).text) || narrow_names_.contains(At(i).text)) return true;
    }
    return false;
  }

  // What takes the place of the token at `i`, and of any that `i` then moves over.
  std::string Amended(size_t& i) {
    const std::string_view text = At(i).text;
    if (IsMarkedOperator(i)) return absl::StrCat(text, " KILN_AS_SLANG ", text);
    if (marks_statement_ && IsOneOf(text, {"-", "~"}) && !EndsValue(i - 1) &&
        !StartsLiteral(i + 1)) {
      return CallOnOperand(text == "-" ? "kiln::operators::Negate" : "kiln::operators::Complement",
                           i + 1);
    }
    if (is_checked_ && IsIntegerType(text) && At(i + 1).text == "(" &&
        !IsLiteralInBrackets(i + 1)) {
      return absl::StrCat("kiln::operators::To<", text, ">");
    }
    // The parts of a vector are cast as `(int)v.x`.
    if (is_checked_ && text == "(" && IsOneOf(At(i - 1).text, {"(", ","}) &&
        IsIntegerType(At(i + 1).text) && At(i + 2).text == ")" && At(i + 3).kind == kName) {
      i += 2;
      return CallOnOperand(absl::StrCat("kiln::operators::To<", At(i - 1).text, ">"), i + 1);
    }
    return std::string(text);
  }

  bool IsMarkedOperator(size_t i) const {
    const std::string_view text = At(i).text;
    if (At(i).kind != kSign || At(i).gap.empty() || At(i + 1).gap.empty()) return false;
    // In a checked matrix this stands in for an array, and must not be copied.
    if (At(i - 1).text == "rows") return false;
    if (IsOneOf(text, {"/", "%"})) return is_checked_ && !IsFloatLiteral(i + 1) && EndsValue(i - 1);
    if (IsOneOf(text, {"<<", ">>"})) return (is_checked_ || marks_statement_) && EndsValue(i - 1);
    return marks_statement_ && IsOneOf(text, {"+", "-", "*", "&", "|", "^"}) && EndsValue(i - 1);
  }

  // That tells a product from a pointer's type, and a difference from a negation.
  bool EndsValue(size_t i) const {
    while (At(i).in_directive) --i;
    const Token& token = At(i);
    if (token.kind != kName) return token.kind == kNumber || IsOneOf(token.text, {")", "]", "}"});
    if (IsOneOf(At(i - 1).text, {".", "->"})) return true;
    return !structs_.contains(token.text) && !IsBuiltInType(token.text) &&
           !IsOneOf(token.text, {"return", "case", "operator", "const"});
  }

  bool IsFloatLiteral(size_t i) const { return At(i).kind == kNumber && At(i).text.contains('.'); }
  bool StartsLiteral(size_t i) const {
    return At(i).kind == kNumber || At(i).text == "SLANG_INFINITY";
  }

  // As in `int(-3)`, which must stay a constant. `open` is the bracket.
  bool IsLiteralInBrackets(size_t open) const {
    const size_t i = open + (At(open + 1).text == "-" ? 2 : 1);
    return At(i).kind == kNumber && !IsFloatLiteral(i) && At(i + 1).text == ")";
  }

  // Starts a call, which ends with the unary expression that starts at `i`.
  std::string CallOnOperand(std::string_view function, size_t i) {
    while (At(i).in_directive || IsOneOf(At(i).text, {"-", "~", "!", "*", "&"})) ++i;
    if (At(i).text == "(") i = Closing(i, "(", ")");
    while (true) {
      const Token& next = At(i + 1);
      if (next.text == "(") {
        i = Closing(i + 1, "(", ")");
      } else if (next.text == "[") {
        i = Closing(i + 1, "[", "]");
      } else if (next.text == "{") {
        i = Closing(i + 1, "{", "}");
      } else if (next.text == "<" && next.gap.empty()) {
        i = Closing(i + 1, "<", ">");
      } else if (IsOneOf(next.text, {".", "->", "::"})) {
        i += 2;
      } else {
        break;
      }
    }
    endings_[std::min(i, endings_.size() - 1)] += ')';
    return absl::StrCat(function, "(");
  }

  size_t Closing(size_t i, std::string_view opening, std::string_view closing) const {
    for (int depth = 0; i < tokens_.size(); ++i) {
      depth += static_cast<int>(At(i).text == opening) - static_cast<int>(At(i).text == closing);
      if (depth == 0) break;
    }
    return i;
  }

  const std::vector<Token> tokens_;
  std::vector<std::string> endings_;  // What follows each token.
  const bool is_checked_;
  const bool marks_all_;
  bool marks_statement_ = false;  // All the operators of the one at hand.
  std::set<std::string_view> structs_;
  std::set<std::string_view> narrow_names_ = {"__half_as_short", "__half_as_ushort"};
};

}  // namespace

std::string Amend(std::string_view code, const v1::CompileOptions& options, bool for_gpu) {
  const std::string amended = AmendActiveLanes(AmendConstants(code));
  const bool is_checked = !options.unchecked();
  return Amender(amended, is_checked, is_checked && for_gpu).Run();
}

}  // namespace kiln::compile
