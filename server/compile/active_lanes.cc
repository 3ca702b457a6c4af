#include "server/compile/active_lanes.h"

#include <algorithm>
#include <set>
#include <vector>

#include <absl/strings/str_cat.h>

#include "server/compile/tokens.h"
#include "server/compile/translation.h"

namespace kiln::compile {
namespace {

// What every wave operation calls for its mask.
constexpr std::string_view kMaskFunction = "WaveGetActiveMask_";

// It relies on Slang's habits: a function comes before its callers, each branch and loop has
// braces, and a loop is `for(;;)`.
class LaneAmender {
 public:
  explicit LaneAmender(std::string_view code) : all_(Tokenize(code)) {
    texts_.reserve(all_.size());
    for (const Token& token : all_) {
      if (!token.in_directive) places_.push_back(texts_.size());
      texts_.emplace_back(token.text);
    }
  }

  std::string Run() {
    for (size_t i = 0; i < places_.size(); ++i) {
      if (Text(i) == "{") i = Closing(i);
      if (Text(i) != "(") continue;
      const size_t name = i - 1;
      i = Closing(i);
      if (Text(i + 1) == "{") AmendFunction(name, i + 1);
    }
    std::string result;
    for (size_t i = 0; i < all_.size(); ++i) absl::StrAppend(&result, all_[i].gap, texts_[i]);
    return result;
  }

 private:
  // Indices leave out the preprocessor's lines. Beyond the end is the empty token.
  size_t Place(size_t i) const { return places_[std::min(i, places_.size() - 1)]; }
  std::string_view Text(size_t i) const { return all_[Place(i)].text; }
  void Append(size_t i, std::string_view text) { texts_[Place(i)] += text; }
  void Replace(size_t i, std::string_view text) { texts_[Place(i)] = text; }

  size_t Closing(size_t i) const {
    const std::string_view opening = Text(i);
    const std::string_view closing = opening == "(" ? ")" : "}";
    for (int depth = 0; i < places_.size(); ++i) {
      depth += static_cast<int>(Text(i) == opening) - static_cast<int>(Text(i) == closing);
      if (depth == 0) break;
    }
    return i;
  }

  bool CallsForLanes(size_t i) const { return takers_.contains(Text(i)) && Text(i + 1) == "("; }

  // A function that needs the lanes takes them as a new first parameter.
  void AmendFunction(size_t name, size_t body) {
    const size_t end = Closing(body);
    size_t last_call = 0;
    for (size_t i = body; i < end; ++i) {
      if (!CallsForLanes(i)) continue;
      Append(i + 1, "kiln_lanes, ");
      last_call = i;
    }
    const bool gives_mask = Text(name).starts_with(kMaskFunction);
    if (last_call == 0 && !gives_mask) return;
    if (Text(name) == kEntryFunction) {
      Append(body, " kiln::waves::Lanes kiln_lanes;");
    } else {
      Append(name + 1, "kiln::waves::Lanes kiln_lanes, ");
      takers_.insert(Text(name));
    }
    if (gives_mask) Append(body, " return kiln_lanes.mask();");
    for (size_t i = body; i < end; ++i) {
      // Those that the source asks for are in brackets.
      if (Text(i - 1) == "=" && (Text(i) == "__ballot_sync" || Text(i) == "__match_any_sync")) {
        Replace(i, "kiln::waves::Ignore");
      }
    }
    AmendStatements(body, last_call);
  }

  // Makes regions of the statements that start between the two.
  void AmendStatements(size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const std::string_view keyword = Text(i);
      if (keyword == "continue") Replace(i, "kiln_turn.Finish(); continue");
      if (keyword != "if" && keyword != "switch" && keyword != "for") continue;
      const size_t body = Closing(i + 1) + 1;
      if (Text(body) != "{") continue;
      size_t last = Closing(body);
      if (Text(last + 1) == "else") last = Closing(last + 2);
      if (AffectsLanes(i, last)) {
        AmendStatements(body, last);
        MakeRegion(i, body, last);
      }
      i = last;
    }
  }

  // Whether the statement uses the lanes, or some may leave it by another way than its end.
  bool AffectsLanes(size_t first, size_t last) const {
    for (size_t i = first; i < last; ++i) {
      if (CallsForLanes(i) || Text(i) == "return") return true;
      if (Text(i) == "break" && Text(first) == "if") return true;
      if (Text(i) == "continue" && Text(first) != "for") return true;
    }
    return false;
  }

  void MakeRegion(size_t first, size_t body, size_t last) {
    // Not on the keyword itself, which may follow a pragma.
    Append(first - 1, " { kiln::waves::Region kiln_region(kiln_lanes);");
    if (Text(first) == "for") {
      texts_[Place(body)].insert(1, " kiln::waves::Region kiln_turn(kiln_lanes);");
      Replace(last, "kiln_turn.Finish(); }");
    } else {
      Append(first + 1, Text(first) == "if" ? "kiln_region.Branch(" : "kiln_region.Switch(");
      Append(body - 1, ")");
    }
    Append(last, " kiln_region.Finish(); }");
  }

  const std::vector<Token> all_;
  std::vector<std::string> texts_;  // What takes the place of each token.
  std::vector<size_t> places_;
  std::set<std::string_view> takers_;
};

}  // namespace

std::string AmendActiveLanes(std::string_view code) {
  return code.contains(kMaskFunction) ? LaneAmender(code).Run() : std::string(code);
}

}  // namespace kiln::compile
