#include "client/import/formats/stl/stl.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/text.h"
#include "client/import/formats/parsing/byte_reader.h"
#include "client/import/formats/parsing/faces.h"
#include "client/import/formats/parsing/words.h"

namespace kiln {
namespace {

constexpr size_t kTitleBytes = 80;
constexpr size_t kHeaderBytes = kTitleBytes + sizeof(uint32_t);
constexpr size_t kFacetBytes = 50;

// A binary file has two spare bytes for each facet, which two programs have taken for colours.
class FacetColors {
 public:
  FacetColors(std::string_view title, std::string_view facets) {
    constexpr std::string_view kKey = "COLOR=";
    is_magics_ = title.contains(kKey);
    if (!is_magics_) return;
    const std::string_view given = title.substr(title.find(kKey) + kKey.size(), 3);
    // Programs that only mark the file as coloured pad the title here.
    if (given.size() == 3 && !Trimmed(given).empty()) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(given.data());
      common_ = glm::vec3(bytes[0], bytes[1], bytes[2]) / 255.0F;
    }
    for (size_t end = kFacetBytes; end <= facets.size(); end += kFacetBytes) {
      has_own_ |= facets[end - 2] != 0 || facets[end - 1] != 0;
    }
  }

  std::optional<glm::vec3> Of(uint16_t bits) const {
    const glm::vec3 from_low = glm::vec3(bits & 31, (bits >> 5) & 31, (bits >> 10) & 31) / 31.0F;
    const bool top_bit = (bits >> 15) != 0;
    // Materialise Magics has red lowest, and sets the top bit for the title's colour. Zeros
    // throughout are unused, not black.
    if (is_magics_) return top_bit || !has_own_ ? common_ : from_low;
    // VisCAM has blue lowest, and sets the top bit for a colour.
    if (top_bit) return glm::vec3(from_low.z, from_low.y, from_low.x);
    return std::nullopt;
  }

 private:
  bool is_magics_;
  bool has_own_ = false;
  std::optional<glm::vec3> common_;
};

absl::StatusOr<SourceModel> ReadBinary(std::string_view bytes, uint64_t count,
                                       LoadContext& context) {
  const std::string_view facets = bytes.substr(kHeaderBytes);
  // Fewer bytes than a facet's, or those that make no whole number of facets, are junk.
  const std::string_view extra = facets.substr(count * kFacetBytes);
  if (extra.size() % kFacetBytes == 0 && !Trimmed(extra).empty()) {
    const uint64_t held = facets.size() / kFacetBytes;
    if (count == 0) {  // A writer that cannot seek never comes back to the count.
      count = held;
    } else {
      KILN_RETURN_IF_ERROR(context.Lose(
          Format("its header counts {} triangles, but its size is that of {}", count, held)));
    }
  }
  KILN_RETURN_IF_ERROR(kTriangles.Check(count));

  ByteReader reader(facets.substr(0, count * kFacetBytes));
  const FacetColors colors(bytes.substr(0, kTitleBytes), reader.rest());
  SourceModel model = {.nodes = {{.meshes = {0}}}};
  MeshData& mesh = model.meshes.emplace_back().data;
  while (!reader.rest().empty()) {
    reader.TakeBytes(sizeof(glm::vec3));
    std::array<FaceCorner, 3> corners;
    for (FaceCorner& corner : corners) {
      corner.position = {reader.Take<float>(), reader.Take<float>(), reader.Take<float>()};
    }
    const std::optional<glm::vec3> color = colors.Of(reader.Take<uint16_t>());
    for (FaceCorner& corner : corners) corner.color = color;
    KILN_RETURN_IF_ERROR(AddFace(mesh, corners, context));
  }
  // One colour is the base colour, which a caller's replaces and does not merely tint.
  if (!mesh.colors.empty() &&
      std::ranges::adjacent_find(mesh.colors, std::not_equal_to()) == mesh.colors.end()) {
    mesh.color = mesh.colors.front();
    mesh.colors = {};
  }
  return model;
}

// In lower case. Some writers put a space after "end".
std::string TakeKeyword(std::string_view& text) {
  std::string word = absl::AsciiStrToLower(TakeWord(text));
  if (word == "end") word += absl::AsciiStrToLower(TakeWord(text));
  return word;
}

// The rest of the line, short of a facet: a file need have no line ends.
std::string_view TakeName(std::string_view& text) {
  const std::string_view start = text;
  while (true) {
    std::string_view rest = text;
    const std::string_view word = TakeWord(rest);
    const std::string_view gap = text.substr(0, word.data() - text.data());
    std::string_view after = rest;
    const bool is_facet = absl::EqualsIgnoreCase(word, "endfacet") ||
                          (absl::EqualsIgnoreCase(word, "facet") && TakeKeyword(after) == "normal");
    if (word.empty() || is_facet || gap.find_first_of("\r\n") != std::string_view::npos) {
      return Trimmed(start.substr(0, start.size() - text.size()));
    }
    text = rest;
  }
}

absl::Status TakeFacet(std::string_view& text, MeshData& mesh, LoadContext& context) {
  std::vector<FaceCorner> corners;
  for (std::string word; (word = TakeKeyword(text)) != "endfacet";) {
    if (word.empty()) return InvalidArgument("it is cut short, within a facet");
    if (word == "facet") return InvalidArgument("a facet has no 'endfacet'");
    if (word != "vertex") continue;
    glm::vec3& position = corners.emplace_back().position;
    for (int axis = 0; axis < 3; ++axis) {
      KILN_ASSIGN_OR_RETURN(position[axis], TakeNumber(text));
    }
  }
  if (corners.size() < 3) return InvalidArgument("a facet has {} vertices", corners.size());
  return AddFace(mesh, corners, context);
}

absl::Status TakeSolids(std::string_view& text, SourceModel& model, LoadContext& context) {
  bool is_open = false;
  for (std::string word; !(word = TakeKeyword(text)).empty();) {
    if (word == "solid" || (word == "facet" && !is_open)) {
      KILN_RETURN_IF_ERROR(kNodes.Check(model.nodes.size() + 1));
      model.nodes.front().children.push_back(model.nodes.size());
      model.nodes.push_back({.name = std::string(word == "solid" ? TakeName(text) : ""),
                             .meshes = {static_cast<uint32_t>(model.meshes.size())}});
      model.meshes.emplace_back();
      is_open = true;
    }
    if (word == "facet") {
      KILN_RETURN_IF_ERROR(TakeFacet(text, model.meshes.back().data, context));
    } else if (word == "endsolid") {
      TakeName(text);
      is_open = false;
    } else if (word != "solid" && is_open) {
      return InvalidArgument("{} stands where 'facet' or 'endsolid' should", Quoted(word));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SourceModel> ReadText(std::string_view text, LoadContext& context) {
  SourceModel model = {.nodes = {{}}};
  std::string_view rest = text;
  if (const absl::Status status = TakeSolids(rest, model, context); !status.ok()) {
    const auto line = std::ranges::count(text.substr(0, rest.data() - text.data()), '\n') + 1;
    return InContext(Format("line {}", line), status);
  }
  return model;
}

}  // namespace

absl::StatusOr<SourceModel> ReadStl(const SourceFile& file, LoadContext& context) {
  ByteReader header(file.bytes);
  header.TakeBytes(kTitleBytes);
  const uint64_t count = header.Take<uint32_t>();
  const uint64_t binary_bytes = kHeaderBytes + (count * kFacetBytes);
  if (file.bytes.size() == binary_bytes) return ReadBinary(file.bytes, count, context);

  // A binary file may start with "solid" too, but any sound count has a byte of zero or near it.
  std::string storage;
  const std::string_view text = AsUtf8(file.bytes, storage);
  const auto is_binary = [](uint8_t byte) { return byte < '\t'; };
  const bool starts_as_text =
      std::ranges::none_of(Trimmed(text).substr(0, kHeaderBytes), is_binary);
  if (starts_as_text && (absl::StrContainsIgnoreCase(text, "facet") ||
                         absl::StrContainsIgnoreCase(text, "endsolid"))) {
    return ReadText(text, context);
  }
  if (file.bytes.size() > binary_bytes) return ReadBinary(file.bytes, count, context);
  return InvalidArgument(
      "it is cut short, or is not STL: it has {} bytes, but a binary file that counts {} "
      "triangles has {}",
      file.bytes.size(), count, binary_bytes);
}

}  // namespace kiln
