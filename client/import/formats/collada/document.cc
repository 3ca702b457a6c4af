#include "client/import/formats/collada/document.h"

#include <algorithm>
#include <utility>

#include <absl/strings/strip.h>
#include <glm/gtc/type_ptr.hpp>

#include "base/text.h"
#include "client/import/data/limits.h"
#include "client/import/formats/parsing/words.h"
#include "client/import/reader/named_file.h"

namespace kiln::collada {
namespace {

template <typename Number>
absl::StatusOr<std::vector<Number>> ListIn(Element element,
                                           absl::StatusOr<Number> take(std::string_view&)) {
  std::vector<Number> numbers;
  for (std::string_view text = Trimmed(element.text().get()); !text.empty();) {
    const absl::StatusOr<Number> number = take(text);
    if (!number.ok()) return InContext(Describe(element), number.status());
    numbers.push_back(*number);
  }
  return numbers;
}

// The <geometry> or <controller> that it is in, or null.
Element ScopeOf(Element element) {
  while (element && element.name() != std::string_view("geometry") &&
         element.name() != std::string_view("controller")) {
    element = element.parent();
  }
  return element;
}

// Where in a row of `stride` numbers its columns are. A <param> with no name is skipped.
std::vector<size_t> ColumnsOf(Element accessor, size_t stride) {
  std::vector<size_t> columns;
  size_t place = 0;
  for (const Element parameter : accessor.children("param")) {
    if (parameter.attribute("name") && place < stride) columns.push_back(place);
    ++place;
  }
  // A matrix has one for all of its numbers.
  if (columns.empty() || place == 1) return {std::from_range, std::views::iota(0UZ, stride)};
  return columns;
}

}  // namespace

std::string Describe(Element element) {
  const std::string tag = Format("<{}>", Printable(Shortened(element.name(), 64)));
  const std::string_view id = AttributeOf(element, "id");
  return id.empty() ? tag : Format("{} {}", tag, Quoted(id));
}

absl::StatusOr<std::vector<double>> NumbersIn(Element element) {
  return ListIn(element, TakeNumber);
}

absl::StatusOr<std::vector<double>> NumbersIn(Element element, size_t count) {
  KILN_ASSIGN_OR_RETURN(std::vector<double> numbers, NumbersIn(element));
  if (numbers.size() >= count) return numbers;
  return InvalidArgument("{} has {} numbers, but needs {}", Describe(element), numbers.size(),
                         count);
}

absl::StatusOr<std::vector<int64_t>> IntegersIn(Element element) {
  return ListIn(element, TakeInteger);
}

glm::dmat4 MatrixOf(const double* numbers) { return glm::transpose(glm::make_mat4(numbers)); }

absl::StatusOr<const double*> Table::Row(int64_t row, size_t count) const {
  if (row < 0 || static_cast<size_t>(row) >= rows) {
    return InvalidArgument("it is damaged: it names row {} of {}, which has {}", row,
                           element ? Describe(element) : "an absent <source>", rows);
  }
  if (columns < count) {
    return InvalidArgument("{} has {} numbers to a row, but needs {}", Describe(element), columns,
                           count);
  }
  return &numbers[row * columns];
}

// pugixml neither parses nor walks by recursion.
class Document::Indexer : public pugi::xml_tree_walker {
 public:
  explicit Indexer(Document& document) : elements_(document.elements_) {}

  bool for_each(Element& element) override {
    status = kTextNesting.Check(depth() + 1);
    if (const std::string_view id = AttributeOf(element, "id"); !id.empty()) {
      elements_.try_emplace({Element(), element.name(), id}, element);
      elements_.try_emplace({ScopeOf(element.parent()), element.name(), id}, element);
    }
    return status.ok();
  }

  absl::Status status;

 private:
  decltype(Document::elements_)& elements_;
};

absl::StatusOr<Document> Document::Parse(std::string_view bytes) {
  Document document;
  const pugi::xml_parse_result result = document.xml_->load_buffer(
      bytes.data(), bytes.size(), pugi::parse_default | pugi::parse_merge_pcdata);
  Indexer indexer(document);
  if (!document.xml_->traverse(indexer)) return indexer.status;
  if (!result) {
    return InvalidArgument("cannot read it as COLLADA: at character {}: {}", result.offset,
                           result.description());
  }
  if (!document.root()) return InvalidArgument("it is not COLLADA: it has no such element");
  return document;
}

Element Document::Find(std::string_view tag, std::string_view url, Element from) const {
  const std::string_view id = absl::StripPrefix(Trimmed(url), "#");
  const std::string decoded = DecodeUri(id);
  for (const Element scope : {ScopeOf(from), Element()}) {
    for (const std::string_view spelling : {id, std::string_view(decoded)}) {
      const auto found = elements_.find({scope, tag, spelling});
      if (found != elements_.end()) return found->second;
    }
  }
  return {};
}

absl::StatusOr<const Table*> Document::TableOf(Element input) {
  const Element source = Find("source", AttributeOf(input, "source"), input);
  const auto [entry, is_new] = tables_.try_emplace(source, source);
  Table& table = entry->second;
  if (!is_new || !source) return &table;

  const Element accessor = source.child("technique_common").child("accessor");
  Element array = source.child("float_array");
  if (!array) array = source.child("int_array");
  if (!array) array = Find("float_array", AttributeOf(accessor, "source"), source);
  KILN_ASSIGN_OR_RETURN(const std::vector<double> numbers, NumbersIn(array));
  const size_t stride = std::max(accessor.attribute("stride").as_uint(1), 1U);
  const size_t offset = accessor.attribute("offset").as_uint();
  if (offset >= numbers.size() || stride > numbers.size()) return &table;
  const std::vector<size_t> columns = ColumnsOf(accessor, stride);
  // Exporters get the counts wrong, so the rows are those that are there.
  for (size_t first = offset; first + columns.back() < numbers.size(); first += stride) {
    for (const size_t column : columns) table.numbers.push_back(numbers[first + column]);
    ++table.rows;
  }
  table.columns = columns.size();
  return &table;
}

}  // namespace kiln::collada
