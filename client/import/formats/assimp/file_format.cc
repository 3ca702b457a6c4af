#include "client/import/formats/assimp/file_format.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace kiln {
namespace {

constexpr std::array<FileType, 6> kFileTypes = {{
    {".gltf", FileFormat::kGltf, "glTF 2", "glTF2 Importer"},
    {".glb", FileFormat::kGltf, "GLB", "glTF2 Importer"},
    {".obj", FileFormat::kObj, "OBJ", "Wavefront Object Importer"},
    {".stl", FileFormat::kStl, "STL", "Stereolithography (STL) Importer"},
    {".ply", FileFormat::kPly, "PLY", "Stanford Polygon Library (PLY) Importer"},
    {".dae", FileFormat::kCollada, "COLLADA", "Collada Importer"},
}};

std::vector<std::string_view> WordsOf(std::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
}

// Assimp skips an OBJ's indented lines, and takes a PLY's blank ones for elements.
std::string WithPlainLines(std::string_view text) {
  std::string result;
  result.reserve(text.size() + 1);
  for (const std::string_view line :
       absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    absl::StrAppend(&result, absl::StripLeadingAsciiWhitespace(line), "\n");
  }
  return result;
}

// Assimp does not count a word such as ".5" among a vertex's numbers, and so drops the vertex.
std::string WithLeadingZeros(std::string_view obj) {
  std::string result;
  result.reserve(obj.size());
  bool is_vertex = false;  // A "v", "vt" or "vn". Elsewhere, a dot may start a file's name.
  for (const char next : obj) {
    const bool starts_line = result.empty() || result.back() == '\n';
    if (starts_line && !result.ends_with("\\\n")) {
      is_vertex = next == 'v';
    } else if (is_vertex && next == '.' && absl::ascii_isspace(result.back())) {
      result += '0';
    }
    result += next;
  }
  return result;
}

// Assimp would take packed vertices for floats.
absl::StatusOr<std::string> PrepareGltf(std::string bytes) {
  for (const std::string_view extension :
       {"KHR_mesh_quantization", "EXT_meshopt_compression", "KHR_meshopt_compression"}) {
    if (bytes.contains(Format("\"{}\"", extension))) {
      return InvalidArgument("it uses {}, which is not supported: export it without", extension);
    }
  }
  return bytes;
}

// Assimp takes a text STL that was cut short for a whole one, and knows only lower case.
absl::StatusOr<std::string> PrepareStl(std::string bytes) {
  constexpr uint64_t kHeaderBytes = 84;
  constexpr uint64_t kTriangleBytes = 50;
  uint32_t triangles = 0;
  if (bytes.size() >= kHeaderBytes) {
    std::memcpy(&triangles, &bytes[kHeaderBytes - sizeof(triangles)], sizeof(triangles));
  }
  if (bytes.size() == kHeaderBytes + (kTriangleBytes * triangles) || bytes.contains("endsolid")) {
    return bytes;
  }
  if (bytes.contains("ENDSOLID")) return absl::AsciiStrToLower(bytes);
  return InvalidArgument(
      "it is cut short, or is not STL: it has no 'endsolid', and its {} bytes do not match a "
      "binary header's count of triangles",
      bytes.size());
}

struct PlyHeader {
  explicit PlyHeader(std::string_view text) {
    for (const std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
      const std::vector<std::string_view> words = WordsOf(line);
      if (words.size() < 3) continue;
      uint32_t count = 0;
      if (words[0] == "format") is_text = words[1] == "ascii";
      if (words[0] == "element" && absl::SimpleAtoi(words[2], &count)) {
        elements += count;
        last_properties = 0;
      }
      if (words[0] == "property" && last_properties++ == 0) last_is_list = words[1] == "list";
    }
  }

  bool is_text = false;
  uint64_t elements = 0;
  // Of the last kind of element: how many it has, and whether it starts with a list, as faces do.
  uint32_t last_properties = 0;
  bool last_is_list = false;
};

// Assimp makes up what a PLY file lacks.
absl::StatusOr<std::string> PreparePly(std::string bytes) {
  constexpr std::string_view kHeaderEnd = "end_header";
  if (!bytes.contains(kHeaderEnd)) {
    return InvalidArgument("it is cut short, or is not PLY: it has no '{}'", kHeaderEnd);
  }
  const PlyHeader header(std::string_view(bytes).substr(0, bytes.find(kHeaderEnd)));
  if (header.is_text) bytes = WithPlainLines(bytes);

  // An element takes a line, or at least a byte.
  const std::string_view rest = std::string_view(bytes).substr(bytes.find(kHeaderEnd));
  const uint64_t room = header.is_text ? std::ranges::count(rest, '\n') - 1 : rest.size();
  if (room < header.elements) {
    return InvalidArgument("it is cut short: its header declares {} elements, but {} {} follow",
                           header.elements, room, header.is_text ? "lines" : "bytes");
  }
  if (header.is_text && header.last_is_list) {
    const auto words = WordsOf(rest.substr(rest.rfind('\n', rest.size() - 2) + 1));
    uint32_t length = 0;
    if (absl::SimpleAtoi(words[0], &length) && words.size() <= length) {
      return InvalidArgument("it is cut short: its last line lists {} of {} values",
                             words.size() - 1, length);
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<FileType> FileTypeOf(const std::filesystem::path& path) {
  const std::string extension = path.extension().string();
  const auto* type =
      std::ranges::find(kFileTypes, absl::AsciiStrToLower(extension), &FileType::extension);
  if (type != kFileTypes.end()) return *type;
  const auto append = [](std::string* list, const FileType& known) { *list += known.extension; };
  return InvalidArgument("the extension '{}' is none of {}", extension,
                         absl::StrJoin(kFileTypes, ", ", append));
}

absl::StatusOr<std::string> PrepareForAssimp(FileFormat format, std::string bytes) {
  if (bytes.empty()) return InvalidArgument("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return InvalidArgument("it is a Git LFS pointer, not the model: run `git lfs pull`");
  }
  // A binary STL may start with anything, and XML has its own rules for encodings.
  if (format == FileFormat::kStl) return PrepareStl(std::move(bytes));
  if (format == FileFormat::kCollada) return bytes;

  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return InvalidArgument("it is in UTF-16: save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  if (format == FileFormat::kGltf) return PrepareGltf(std::move(bytes));
  if (format == FileFormat::kPly) return PreparePly(std::move(bytes));
  return WithLeadingZeros(WithPlainLines(bytes));
}

}  // namespace kiln
