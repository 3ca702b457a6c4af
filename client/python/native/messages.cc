#include "client/python/native/messages.h"

#include <optional>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

namespace kiln::python {
namespace {

namespace nb = nanobind;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

nb::str NameOf(const google::protobuf::EnumValueDescriptor& value) {
  const std::string_view prefix = absl::StripSuffix(value.type()->value(0)->name(), "UNSPECIFIED");
  return ToText(absl::AsciiStrToLower(absl::StripPrefix(value.name(), prefix)));
}

// `index` is for a repeated field.
nb::object ValueOf(const Message& message, const FieldDescriptor* field,
                   std::optional<int> index = {}) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
#define KILN_GET(Type)                                          \
  (index ? reflection.GetRepeated##Type(message, field, *index) \
         : reflection.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return nb::bool_(KILN_GET(Bool));
    case FieldDescriptor::CPPTYPE_INT32:
      return nb::int_(KILN_GET(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return nb::int_(KILN_GET(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return nb::int_(KILN_GET(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return nb::int_(KILN_GET(UInt64));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return nb::float_(double{KILN_GET(Float)});
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return nb::float_(KILN_GET(Double));
    case FieldDescriptor::CPPTYPE_STRING:
      return ToText(KILN_GET(String));
    case FieldDescriptor::CPPTYPE_ENUM:
      return NameOf(*KILN_GET(Enum));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return FieldsOf(KILN_GET(Message));
  }
#undef KILN_GET
  return nb::none();
}

nb::object FieldOf(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (!field->is_repeated()) {
    const bool absent = field->has_presence() && !reflection.HasField(message, field);
    return absent ? nb::none() : ValueOf(message, field);
  }
  nb::list elements;
  for (const int index : std::views::iota(0, reflection.FieldSize(message, field))) {
    elements.append(ValueOf(message, field, index));
  }
  if (!field->is_map()) return elements;
  nb::dict entries;
  for (const nb::handle entry : elements) entries[nb::object(entry["key"])] = entry["value"];
  return entries;
}

}  // namespace

nb::str ToText(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

Fields FieldsOf(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  Fields fields;
  for (const int index : std::views::iota(0, type.field_count())) {
    fields[ToText(type.field(index)->name())] = FieldOf(message, type.field(index));
  }
  return fields;
}

}  // namespace kiln::python
