#include "client/import/formats/obj/obj_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include "base/text.h"
#include "client/import/formats/obj/statements.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::obj {
namespace {

// A file counts from 1, or back from the last of the `count` so far.
absl::StatusOr<uint32_t> ParseIndex(std::string_view word, size_t count) {
  if (word.empty()) return Corner::kAbsent;
  KILN_ASSIGN_OR_RETURN(const int64_t given, TakeInteger(word));
  const int64_t index = given < 0 ? given + static_cast<int64_t>(count) : given - 1;
  return std::in_range<uint32_t>(index) ? index : Corner::kAbsent;
}

std::string_view TakeUpToSlash(std::string_view& word) {
  const std::string_view part = word.substr(0, word.find('/'));
  word.remove_prefix(std::min(part.size() + 1, word.size()));
  return part;
}

absl::StatusOr<glm::vec3> TakeVector(std::string_view& rest) {
  glm::vec3 vector;
  for (int axis = 0; axis < 3; ++axis) {
    KILN_ASSIGN_OR_RETURN(vector[axis], TakeNumber(rest));
  }
  return vector;
}

class Parser {
 public:
  explicit Parser(LoadContext& context) : context_(context) {}

  absl::Status Take(std::string_view keyword, std::string_view rest) {
    if (keyword == "v") return AddVertex(WithoutComment(rest));
    if (keyword == "f" || keyword == "fo") return AddFace(WithoutComment(rest));
    if (keyword == "vt") return AddUv(WithoutComment(rest));
    if (keyword == "vn") {
      rest = WithoutComment(rest);
      KILN_ASSIGN_OR_RETURN(file_.normals.emplace_back(), TakeVector(rest));
    } else if (keyword == "#mrgb") {
      AddPolypaint(rest);
    } else if (keyword == "mtllib") {
      file_.libraries.emplace_back(rest);
    } else if (keyword == "l" || keyword == "p" || keyword == "curv") {
      context_.Warn("its points and lines are left out");
    } else if (keyword == "surf" || keyword == "call") {
      return context_.Lose(Format("the statement {} cannot be read", Quoted(keyword)));
    } else {
      ChangeState(keyword, rest);
    }
    return absl::OkStatus();
  }

  ObjFile file() && { return std::move(file_); }

 private:
  void ChangeState(std::string_view keyword, std::string_view rest) {
    if (keyword == "o") {
      state_.object = rest;
      state_.group.clear();
    } else if (keyword == "g") {
      state_.group = rest;
    } else if (keyword == "usemtl") {
      state_.material = rest;
    } else if (keyword == "s") {
      const std::string_view group = TakeWord(rest);
      state_.flat = group == "0" || absl::EqualsIgnoreCase(group, "off");
    }
  }

  absl::Status AddVertex(std::string_view rest) {
    KILN_RETURN_IF_ERROR(kVertices.Check(file_.positions.size() + 1));
    KILN_ASSIGN_OR_RETURN(file_.positions.emplace_back(), TakeVector(rest));
    // One more number is a weight, which only curves use.
    std::string_view after_weight = rest;
    TakeWord(after_weight);
    if (after_weight.empty()) return absl::OkStatus();
    file_.colors.resize(file_.positions.size());
    KILN_ASSIGN_OR_RETURN(file_.colors.back(), TakeVector(rest));
    return absl::OkStatus();
  }

  // ZBrush lists the vertices' colours in comments, in hexadecimal, each after a mask.
  void AddPolypaint(std::string_view digits) {
    std::string bytes;
    if (!absl::HexStringToBytes(digits, &bytes)) return;
    for (size_t first = 0; first + 4 <= bytes.size(); first += 4) {
      const auto* mrgb = reinterpret_cast<const uint8_t*>(&bytes[first]);
      file_.colors.emplace_back(glm::vec3(mrgb[1], mrgb[2], mrgb[3]) / 255.0F);
    }
  }

  absl::Status AddUv(std::string_view rest) {
    glm::vec2& uv = file_.uvs.emplace_back(0);
    KILN_ASSIGN_OR_RETURN(uv.x, TakeNumber(rest));
    if (rest.empty()) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(uv.y, TakeNumber(rest));
    return absl::OkStatus();
  }

  absl::Status AddFace(std::string_view rest) {
    if (file_.runs.empty() || file_.runs.back().state != state_) file_.runs.push_back({state_});
    FaceRun& run = file_.runs.back();
    uint32_t& size = run.sizes.emplace_back(0);
    for (; !rest.empty(); ++size) {
      const std::string_view whole = TakeWord(rest);
      std::string_view word = whole;
      Corner& corner = run.corners.emplace_back();
      KILN_ASSIGN_OR_RETURN(corner.position,
                            ParseIndex(TakeUpToSlash(word), file_.positions.size()));
      KILN_ASSIGN_OR_RETURN(corner.uv, ParseIndex(TakeUpToSlash(word), file_.uvs.size()));
      KILN_ASSIGN_OR_RETURN(corner.normal, ParseIndex(TakeUpToSlash(word), file_.normals.size()));
      if (corner.position == Corner::kAbsent) {
        return InvalidArgument("the corner {} names none of the {} vertices, which count from 1",
                               Quoted(whole), file_.positions.size());
      }
    }
    if (size < 3) context_.Warn("its faces of fewer than three corners are left out");
    return absl::OkStatus();
  }

  LoadContext& context_;
  ObjFile file_;
  FaceRun::State state_;
};

}  // namespace

absl::StatusOr<ObjFile> ParseObj(std::string_view bytes, LoadContext& context) {
  Parser parser(context);
  KILN_RETURN_IF_ERROR(ForEachStatement(
      bytes,
      [&](std::string_view keyword, std::string_view rest) { return parser.Take(keyword, rest); }));
  return std::move(parser).file();
}

}  // namespace kiln::obj
