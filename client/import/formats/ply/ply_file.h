// A PLY file as tables of numbers, whatever they mean.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace kiln::ply {

enum class Type : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat32,
  kFloat64
};

// A column.
struct Property {
  // In lower case.
  std::string name;
  Type type;
  // If each row has a list.
  std::optional<Type> length_type;

  std::vector<double> values;
  // For lists: where in `values` each starts, and where the last ends.
  std::vector<size_t> starts = {0};

  std::span<const double> ListAt(size_t row) const {
    return std::span(values).subspan(starts[row], starts[row + 1] - starts[row]);
  }
};

// A table.
struct Element {
  // In lower case.
  std::string name;
  uint64_t count = 0;
  std::vector<Property> properties;

  // The first of `names` that it has as a number, or as a list; or null.
  const Property* Number(std::initializer_list<std::string_view> names) const;
  const Property* List(std::initializer_list<std::string_view> names) const;
};

struct PlyFile {
  // From its TextureFile comments.
  std::vector<std::string> textures;
  std::vector<Element> elements;

  // One with no rows, if it has none of that name.
  const Element& Find(std::string_view name) const;
};

absl::StatusOr<PlyFile> ParsePly(std::string_view bytes);

}  // namespace kiln::ply
