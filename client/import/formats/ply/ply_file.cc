#include "client/import/formats/ply/ply_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>

#include "base/text.h"
#include "client/import/data/limits.h"
#include "client/import/formats/parsing/byte_reader.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::ply {
namespace {

// In the order of Type.
constexpr auto kTypeNames = std::to_array<std::array<std::string_view, 2>>({
    {"char", "int8"},
    {"uchar", "uint8"},
    {"short", "int16"},
    {"ushort", "uint16"},
    {"int", "int32"},
    {"uint", "uint32"},
    {"long", "int64"},
    {"ulong", "uint64"},
    {"float", "float32"},
    {"double", "float64"},
});

std::string TakeLowerCase(std::string_view& line) { return absl::AsciiStrToLower(TakeWord(line)); }

absl::StatusOr<Type> TypeCalled(std::string_view name) {
  for (size_t index = 0; index < kTypeNames.size(); ++index) {
    if (std::ranges::contains(kTypeNames[index], name)) return static_cast<Type>(index);
  }
  return InvalidArgument("{} is not a type", Quoted(name));
}

absl::StatusOr<Property> ParseProperty(std::string_view line) {
  Property property;
  std::string type = TakeLowerCase(line);
  if (type == "list") {
    KILN_ASSIGN_OR_RETURN(property.length_type, TypeCalled(TakeLowerCase(line)));
    type = TakeLowerCase(line);
  }
  KILN_ASSIGN_OR_RETURN(property.type, TypeCalled(type));
  property.name = TakeLowerCase(line);
  return property;
}

// Lines of other kinds are comments that lack their keyword, as old Blender wrote them.
absl::Status ParseHeaderLine(std::string_view keyword, std::string_view line, PlyFile& file) {
  if (keyword == "comment" || keyword == "obj_info") {
    if (TakeLowerCase(line) == "texturefile") file.textures.emplace_back(Trimmed(line));
  } else if (keyword == "element") {
    Element& element = file.elements.emplace_back(TakeLowerCase(line));
    KILN_ASSIGN_OR_RETURN(const int64_t count, TakeInteger(line));
    if (count < 0) return InvalidArgument("{} is not a count", count);
    element.count = count;
  } else if (keyword == "property") {
    if (file.elements.empty()) return InvalidArgument("a property comes before any element");
    KILN_ASSIGN_OR_RETURN(file.elements.back().properties.emplace_back(), ParseProperty(line));
  }
  return absl::OkStatus();
}

// Returns the format's name, and leaves the body in `text`.
absl::StatusOr<std::string> TakeHeader(std::string_view& text, PlyFile& file) {
  if (TakeLowerCase(text) != "ply") return InvalidArgument("it is not PLY: it lacks that word");
  std::string format;
  for (uint64_t number = 1; !text.empty(); ++number) {
    std::string_view line = TakeLine(text);
    const std::string keyword = TakeLowerCase(line);
    if (keyword == "end_header") return format;
    if (keyword == "format") format = TakeLowerCase(line);
    if (const absl::Status status = ParseHeaderLine(keyword, line, file); !status.ok()) {
      return InContext(Format("line {}", number), status);
    }
  }
  return InvalidArgument("it is cut short: it has no 'end_header'");
}

// Before any room is made for what the header claims.
absl::Status CheckCounts(const PlyFile& file, uint64_t body_bytes) {
  if (file.Find("face").count == 0 && file.Find("tristrips").count == 0) {
    return InvalidArgument("it holds no triangles, only {} points", file.Find("vertex").count);
  }
  KILN_RETURN_IF_ERROR(kVertices.Check(file.Find("vertex").count));
  KILN_RETURN_IF_ERROR(kTriangles.Check(file.Find("face").count));
  uint64_t room = body_bytes;  // A value takes a byte or more.
  for (const Element& element : file.elements) {
    const uint64_t columns = element.properties.size();
    if (columns > 0 && element.count > room / columns) {
      return InvalidArgument("it is cut short: its header counts {} of {}, but {} bytes follow",
                             element.count, Quoted(element.name), body_bytes);
    }
    room -= element.count * columns;
  }
  return absl::OkStatus();
}

class TextValues {
 public:
  explicit TextValues(std::string_view body) : rest_(body) {}

  // What is left of the last row's line is not declared, and means nothing.
  void StartRow() { line_ = {}; }

  absl::StatusOr<double> Take(Type /*type*/) {
    while (line_.empty() && !rest_.empty()) {
      line_ = Trimmed(TakeLine(rest_));
      if (line_.starts_with("comment")) line_ = {};
    }
    if (line_.empty()) return InvalidArgument("it is cut short");
    return TakeNumber(line_);
  }

 private:
  std::string_view rest_;
  std::string_view line_;
};

class BinaryValues {
 public:
  BinaryValues(std::string_view body, std::endian order) : reader_(body, order) {}

  void StartRow() {}

  absl::StatusOr<double> Take(Type type) {
    const double value = TakeAny(type);
    if (reader_.is_cut_short()) return InvalidArgument("it is cut short");
    return value;
  }

 private:
  double TakeAny(Type type) {
    switch (type) {
      case Type::kInt8:
        return reader_.Take<int8_t>();
      case Type::kUint8:
        return reader_.Take<uint8_t>();
      case Type::kInt16:
        return reader_.Take<int16_t>();
      case Type::kUint16:
        return reader_.Take<uint16_t>();
      case Type::kInt32:
        return reader_.Take<int32_t>();
      case Type::kUint32:
        return reader_.Take<uint32_t>();
      case Type::kInt64:
        return reader_.Take<int64_t>();
      case Type::kUint64:
        return reader_.Take<uint64_t>();
      case Type::kFloat32:
        return reader_.Take<float>();
      case Type::kFloat64:
        return reader_.Take<double>();
    }
    std::unreachable();
  }

  ByteReader reader_;
};

absl::Status TakeRow(auto& values, Element& element) {
  values.StartRow();
  for (Property& property : element.properties) {
    double length = 1;
    if (property.length_type) {
      KILN_ASSIGN_OR_RETURN(length, values.Take(*property.length_type));
      if (length < 0 || length != std::floor(length)) {
        return InvalidArgument("{} is not the length of a list", length);
      }
    }
    for (uint64_t taken = 0; taken < length; ++taken) {
      KILN_ASSIGN_OR_RETURN(property.values.emplace_back(), values.Take(property.type));
    }
    if (property.length_type) property.starts.push_back(property.values.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<PlyFile> ReadBody(auto values, PlyFile file) {
  for (Element& element : file.elements) {
    if (element.properties.empty()) continue;
    for (Property& property : element.properties) property.values.reserve(element.count);
    for (uint64_t row = 0; row < element.count; ++row) {
      if (const absl::Status status = TakeRow(values, element); !status.ok()) {
        return InContext(Format("{} {} of {}", Printable(element.name), row + 1, element.count),
                         status);
      }
    }
  }
  return file;
}

const Property* FindProperty(const Element& element, std::initializer_list<std::string_view> names,
                             bool is_list) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(element.properties, name, &Property::name);
    if (found != element.properties.end() && found->length_type.has_value() == is_list) {
      return &*found;
    }
  }
  return nullptr;
}

}  // namespace

const Property* Element::Number(std::initializer_list<std::string_view> names) const {
  return FindProperty(*this, names, /*is_list=*/false);
}

const Property* Element::List(std::initializer_list<std::string_view> names) const {
  return FindProperty(*this, names, /*is_list=*/true);
}

const Element& PlyFile::Find(std::string_view name) const {
  static const absl::NoDestructor<Element> kNone;
  const auto found = std::ranges::find(elements, name, &Element::name);
  return found != elements.end() ? *found : *kNone;
}

absl::StatusOr<PlyFile> ParsePly(std::string_view bytes) {
  std::string storage;
  std::string_view body = AsUtf8(bytes, storage);
  PlyFile file;
  KILN_ASSIGN_OR_RETURN(const std::string format, TakeHeader(body, file));
  KILN_RETURN_IF_ERROR(CheckCounts(file, body.size()));
  if (format == "ascii") return ReadBody(TextValues(body), std::move(file));
  if (format == "binary_little_endian") {
    return ReadBody(BinaryValues(body, std::endian::little), std::move(file));
  }
  if (format == "binary_big_endian") {
    return ReadBody(BinaryValues(body, std::endian::big), std::move(file));
  }
  return InvalidArgument(
      "its format {} is none of ascii, binary_little_endian and binary_big_endian", Quoted(format));
}

}  // namespace kiln::ply
