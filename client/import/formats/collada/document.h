// A COLLADA file's XML: its elements by id, and the numbers in them.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <glm/mat4x4.hpp>
#include <pugixml.hpp>

#include "base/status.h"

namespace kiln::collada {

// It is null, and has no children, attributes or text, where there is none.
using Element = pugi::xml_node;

// For messages, as in "<geometry> 'wheel'".
std::string Describe(Element element);

inline std::string_view AttributeOf(Element element, const char* name) {
  return element.attribute(name).value();
}

// The first <input> of `parent` that has this semantic.
inline Element InputOf(Element parent, const char* semantic) {
  return parent.find_child_by_attribute("input", "semantic", semantic);
}

absl::StatusOr<std::vector<double>> NumbersIn(Element element);
// Fails if it has fewer than `count`.
absl::StatusOr<std::vector<double>> NumbersIn(Element element, size_t count);
absl::StatusOr<std::vector<int64_t>> IntegersIn(Element element);

// From 16 numbers, row by row.
glm::dmat4 MatrixOf(const double* numbers);

// A <source> of numbers, as its accessor lays them out.
struct Table {
  Element element;
  size_t rows = 0;
  size_t columns = 0;
  std::vector<double> numbers;

  // Fails if there is no such row, or it has fewer than `count` columns.
  absl::StatusOr<const double*> Row(int64_t row, size_t count) const;
};

class Document {
 public:
  // Refuses XML that is damaged or nested too deeply.
  static absl::StatusOr<Document> Parse(std::string_view bytes);

  Element root() const { return xml_->child("COLLADA"); }

  // The element called `tag` that `url` names, with or without its "#". Exporters repeat ids, so
  // one in the same <geometry> or <controller> as `from` comes first.
  Element Find(std::string_view tag, std::string_view url, Element from = {}) const;

  // The <source> that an <input> names, which is read once. It has no rows if there is none.
  absl::StatusOr<const Table*> TableOf(Element input);

 private:
  class Indexer;

  Document() = default;

  std::unique_ptr<pugi::xml_document> xml_ = std::make_unique<pugi::xml_document>();
  // By scope, or null for the whole file; tag; and id.
  std::map<std::tuple<Element, std::string_view, std::string_view>, Element> elements_;
  std::map<Element, Table> tables_;
};

}  // namespace kiln::collada
