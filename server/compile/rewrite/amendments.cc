#include "server/compile/rewrite/amendments.h"

#include <set>

#include <absl/strings/str_cat.h>

#include "server/compile/common/tokens.h"
#include "server/compile/rewrite/polls.h"

namespace kiln::compile {
namespace {

// It relies on Slang's habits: a binary operator has a space on each side, and a template's `<`
// has none before it.
class Amender : Code {
 public:
  Amender(std::string_view code, bool is_checked, bool marks_all)
      : Code(code), is_checked_(is_checked), marks_all_(marks_all) {
    for (size_t i = 0; i < size(); ++i) {
      if (Text(i) == "struct") structs_.insert(Text(i + 1));
      if (IsNarrowIntegerType(Text(i))) NoteNarrowName(i + 1);
    }
  }

  std::string Run() {
    for (size_t i = 0; i < size(); ++i) {
      if (i == 0 || Text(i - 1) == ";") marks_statement_ = marks_all_ || IsNarrowStatement(i);
      AmendToken(i);
    }
    return Amended();
  }

 private:
  using enum Token::Kind;

  // `i` follows a narrow type, and may go on to make a pointer or an array of it, and declare that.
  void NoteNarrowName(size_t i) {
    while (IsOneOf(Text(i), {"*", ">"}) || At(i).kind == kNumber ||
           (Text(i) == "," && At(i + 1).kind == kNumber)) {
      ++i;
    }
    if (At(i).kind == kName) narrow_names_.insert(Text(i));
  }

  // Whether the statement that starts at `i` may compute with integers of 8 or 16 bits.
  bool IsNarrowStatement(size_t i) const {
    for (; !IsOneOf(Text(i), {";", ""}); ++i) {
      if (IsNarrowIntegerType(Text(i)) || narrow_names_.contains(Text(i))) return true;
    }
    return false;
  }

  void AmendToken(size_t i) {
    const std::string_view text = Text(i);
    if (IsMarkedOperator(i)) {
      Replace(i, absl::StrCat(text, " KILN_AS_SLANG ", text));
    } else if (marks_statement_ && IsOneOf(text, {"-", "~"}) && !EndsValue(i - 1) &&
               !StartsLiteral(i + 1)) {
      Replace(i,
              CallOnOperand(text == "-" ? "kiln::operators::Negate" : "kiln::operators::Complement",
                            i + 1));
    } else if (is_checked_ && IsIntegerType(text) && Text(i + 1) == "(" &&
               !IsLiteralInBrackets(i + 1)) {
      Replace(i, absl::StrCat("kiln::operators::To<", text, ">"));
    } else if (is_checked_ && text == "(" && IsOneOf(Text(i - 1), {"(", ","}) &&
               IsIntegerType(Text(i + 1)) && Text(i + 2) == ")" && At(i + 3).kind == kName) {
      // The parts of a vector are cast as `(int)v.x`.
      Replace(i, "kiln::operators::To<");
      Replace(i + 2, CallOnOperand(">", i + 3));
    }
  }

  bool IsMarkedOperator(size_t i) const {
    const std::string_view text = Text(i);
    if (At(i).kind != kSign || At(i).gap.empty() || At(i + 1).gap.empty()) return false;
    // In a checked matrix this stands in for an array, and must not be copied.
    if (Text(i - 1) == "rows") return false;
    if (IsOneOf(text, {"/", "%"})) return is_checked_ && !IsFloatLiteral(i + 1) && EndsValue(i - 1);
    if (IsOneOf(text, {"<<", ">>"})) return (is_checked_ || marks_statement_) && EndsValue(i - 1);
    return marks_statement_ && IsOneOf(text, {"+", "-", "*", "&", "|", "^"}) && EndsValue(i - 1);
  }

  // That tells a product from a pointer's type, and a difference from a negation.
  bool EndsValue(size_t i) const {
    const Token& token = At(i);
    if (token.kind != kName) return token.kind == kNumber || IsOneOf(token.text, {")", "]", "}"});
    if (IsOneOf(Text(i - 1), {".", "->"})) return true;
    return !structs_.contains(token.text) && !IsBuiltInType(token.text) &&
           !IsOneOf(token.text, {"return", "case", "operator", "const"});
  }

  bool IsFloatLiteral(size_t i) const { return At(i).kind == kNumber && Text(i).contains('.'); }
  bool StartsLiteral(size_t i) const {
    return At(i).kind == kNumber || Text(i) == "SLANG_INFINITY";
  }

  // As in `int(-3)`, which must stay a constant. `open` is the bracket.
  bool IsLiteralInBrackets(size_t open) const {
    const size_t i = open + (Text(open + 1) == "-" ? 2 : 1);
    return At(i).kind == kNumber && !IsFloatLiteral(i) && Text(i + 1) == ")";
  }

  // Starts a call, which ends with the unary expression that starts at `i`.
  std::string CallOnOperand(std::string_view function, size_t i) {
    while (IsOneOf(Text(i), {"-", "~", "!", "*", "&"})) ++i;
    if (Text(i) == "(") i = Closing(i);
    while (true) {
      const Token& next = At(i + 1);
      if (IsOneOf(next.text, {"(", "[", "{"}) || (next.text == "<" && next.gap.empty())) {
        i = Closing(i + 1);
      } else if (IsOneOf(next.text, {".", "->", "::"})) {
        i += 2;
      } else {
        break;
      }
    }
    Append(i, ")");
    return absl::StrCat(function, "(");
  }

  const bool is_checked_;
  const bool marks_all_;
  bool marks_statement_ = false;  // All the operators of the one at hand.
  std::set<std::string_view> structs_;
  std::set<std::string_view> narrow_names_ = {"__half_as_short", "__half_as_ushort"};
};

}  // namespace

std::string Amend(std::string_view code, const v1::CompileOptions& options, Runner runner) {
  std::string amended = runner.has_gpu_compiler ? AmendConstants(code) : std::string(code);
  if (runner.takes_turns) amended = AmendPolls(amended);
  amended = AmendActiveLanes(amended);
  const bool is_checked = !options.unchecked();
  return Amender(amended, is_checked, is_checked && runner.has_gpu_compiler).Run();
}

}  // namespace kiln::compile
