#include "proto/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "base/overloaded.h"
#include "base/text.h"

namespace kiln {
namespace {

using Fields = google::protobuf::RepeatedPtrField<v1::Field>;

// A place in the arguments. It becomes text only when that is needed.
struct Path {
  const Path* parent = nullptr;
  std::string_view field;  // If empty, `index` counts.
  uint32_t index = 0;

  std::string ToString() const {
    if (parent == nullptr) return std::string(field);
    return field.empty() ? Format("{}[{}]", parent->ToString(), index)
                         : Format("{}.{}", parent->ToString(), field);
  }
};

std::string Describe(const Argument& argument) {
  return std::visit(Overloaded{
                        [](BufferHandle) { return std::string("a buffer"); },
                        [](const List& list) { return Format("a list of {}", list.size()); },
                        [](const Arguments&) { return std::string("a struct"); },
                        [](auto number) { return Format("{}", number); },
                    },
                    argument.value());
}

// Wide enough to hold every kind of number exactly.
std::optional<long double> NumberOf(const Argument& argument) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (const auto* number = std::get_if<double>(&argument.value())) return *number;
  if (const auto* number = std::get_if<int64_t>(&argument.value())) return *number;
  if (const auto* number = std::get_if<uint64_t>(&argument.value())) return *number;
  return std::nullopt;
}

// Writes arguments into one block.
class Packer {
 public:
  explicit Packer(std::span<char> block) : block_(block) {}

  // `owner` is null for the kernel's own parameters.
  absl::Status PackFields(const Fields& fields, const Arguments& given, const Path* owner,
                          size_t offset) {
    for (const auto& [name, argument] : given) {
      if (std::ranges::find(fields, name, &v1::Field::name) != fields.end()) continue;
      const auto names = absl::StrJoin(
          fields, ", ", [](std::string* out, const v1::Field& field) { *out += field.name(); });
      return InvalidArgument(
          "{} is not among {} ({})", Quoted(name),
          owner != nullptr ? Format("the fields of '{}'", owner->ToString()) : "its parameters",
          names);
    }
    for (const v1::Field& field : fields) {
      const Path path = {.parent = owner, .field = field.name()};
      const auto found = std::ranges::find(given, field.name(), &Arguments::value_type::first);
      if (found == given.end()) {
        return InvalidArgument("argument '{}' ({}) is missing", path.ToString(),
                               field.type().name());
      }
      if (std::ranges::contains(found + 1, given.end(), field.name(),
                                &Arguments::value_type::first)) {
        return InvalidArgument("argument '{}' is given twice", path.ToString());
      }
      KILN_RETURN_IF_ERROR(
          Pack({field.type(), found->second, path, offset + field.offset_bytes()}));
    }
    return absl::OkStatus();
  }

 private:
  struct Item {
    const v1::Type& type;
    const Argument& argument;
    const Path& path;
    size_t offset;

    absl::Status Mismatch(std::string_view wanted) const {
      return InvalidArgument("argument '{}' ({}) takes {}, not {}", path.ToString(), type.name(),
                             wanted, Describe(argument));
    }
  };

  absl::Status Pack(const Item& item) {
    const Argument::Value& value = item.argument.value();
    switch (item.type.kind_case()) {
      case v1::Type::kScalar:
        return PackScalar(item);
      case v1::Type::kList:
        return PackList(item);
      case v1::Type::kStructure:
        if (const auto* fields = std::get_if<Arguments>(&value)) {
          return PackFields(item.type.structure().fields(), *fields, &item.path, item.offset);
        }
        return item.Mismatch("a struct");
      case v1::Type::kBuffer:
      case v1::Type::kPointer:
        if (const auto* buffer = std::get_if<BufferHandle>(&value)) return Store(item, *buffer);
        return item.Mismatch(R"(a buffer (in JSON, {"buffer": "HANDLE"}))");
      case v1::Type::KIND_NOT_SET:
        break;
    }
    return Unknown(item);
  }

  absl::Status PackList(const Item& item) {
    const v1::Type::List& list = item.type.list();
    const auto* elements = std::get_if<List>(&item.argument.value());
    if (elements == nullptr || elements->size() != list.count()) {
      return item.Mismatch(Format("a list of {}", list.count()));
    }
    for (uint32_t i = 0; i < list.count(); ++i) {
      KILN_RETURN_IF_ERROR(Pack({list.element(),
                                 (*elements)[i],
                                 {.parent = &item.path, .index = i},
                                 item.offset + (size_t{i} * list.stride_bytes())}));
    }
    return absl::OkStatus();
  }

  absl::Status PackScalar(const Item& item) {
    switch (item.type.scalar()) {
      case v1::Type::SCALAR_BOOL:
        if (const auto* flag = std::get_if<bool>(&item.argument.value())) return Store(item, *flag);
        return item.Mismatch("true or false");
      case v1::Type::SCALAR_INT8:
        return PackInteger<int8_t>(item);
      case v1::Type::SCALAR_UINT8:
        return PackInteger<uint8_t>(item);
      case v1::Type::SCALAR_INT16:
        return PackInteger<int16_t>(item);
      case v1::Type::SCALAR_UINT16:
        return PackInteger<uint16_t>(item);
      case v1::Type::SCALAR_INT32:
        return PackInteger<int32_t>(item);
      case v1::Type::SCALAR_UINT32:
        return PackInteger<uint32_t>(item);
      case v1::Type::SCALAR_INT64:
        return PackInteger<int64_t>(item);
      case v1::Type::SCALAR_UINT64:
        return PackInteger<uint64_t>(item);
      case v1::Type::SCALAR_FLOAT32:
        return PackFloat<float>(item);
      case v1::Type::SCALAR_FLOAT64:
        return PackFloat<double>(item);
      default:
        return Unknown(item);
    }
  }

  template <typename Integer>
  absl::Status PackInteger(const Item& item) {
    constexpr Integer kLeast = std::numeric_limits<Integer>::min();
    constexpr Integer kMost = std::numeric_limits<Integer>::max();
    const std::optional<long double> number = NumberOf(item.argument);
    if (!number || *number != std::trunc(*number) || *number < kLeast || *number > kMost) {
      return item.Mismatch(Format("a whole number from {} to {}", kLeast, kMost));
    }
    return Store(item, static_cast<Integer>(*number));
  }

  template <typename Float>
  absl::Status PackFloat(const Item& item) {
    const std::optional<long double> number = NumberOf(item.argument);
    if (!number) return item.Mismatch("a number");
    const auto narrowed = static_cast<Float>(*number);
    if (std::isinf(narrowed) && !std::isinf(*number)) {
      return item.Mismatch(Format("a number no larger than {}", std::numeric_limits<Float>::max()));
    }
    return Store(item, narrowed);
  }

  template <typename Value>
  absl::Status Store(const Item& item, Value value) {
    if (item.offset + sizeof value > block_.size()) return Unknown(item);
    std::memcpy(&block_[item.offset], &value, sizeof value);
    return absl::OkStatus();
  }

  static absl::Status Unknown(const Item& item) {
    return Unimplemented("parameter '{}' ({}) has a layout that this client does not know",
                         item.path.ToString(), item.type.name());
  }

  std::span<char> block_;
};

absl::StatusOr<Argument> FromText(const std::string& text) {
  if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  if (uint64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  return InvalidArgument("text can only stand for a 64-bit integer, which {} is not", Quoted(text));
}

// Protocol buffers bound the depth of this recursion when they parse.
absl::StatusOr<Argument> FromValue(const google::protobuf::Value& value) {
  if (value.has_bool_value()) return value.bool_value();
  if (value.has_number_value()) return value.number_value();
  if (value.has_string_value()) return FromText(value.string_value());
  if (value.has_list_value()) {
    List elements;
    for (const google::protobuf::Value& element : value.list_value().values()) {
      KILN_ASSIGN_OR_RETURN(Argument converted, FromValue(element));
      elements.push_back(std::move(converted));
    }
    return elements;
  }
  if (!value.has_struct_value()) return InvalidArgument("null is no value");

  const auto& fields = value.struct_value().fields();
  if (const auto buffer = fields.find("buffer"); fields.size() == 1 && buffer != fields.end()) {
    uint64_t handle = 0;
    if (absl::SimpleAtoi(buffer->second.string_value(), &handle)) return BufferHandle{handle};
  }
  return ArgumentsFromProto(value.struct_value());
}

void FindBufferSlots(const v1::Type& type, const Path& path, uint32_t offset,
                     std::vector<BufferSlot>& slots) {
  if (type.has_buffer() || type.has_pointer()) {
    slots.push_back({path.ToString(), offset, type.buffer().element_bytes()});
  }
  for (uint32_t i = 0; i < type.list().count(); ++i) {
    FindBufferSlots(type.list().element(), {.parent = &path, .index = i},
                    offset + (i * type.list().stride_bytes()), slots);
  }
  for (const v1::Field& field : type.structure().fields()) {
    FindBufferSlots(field.type(), {.parent = &path, .field = field.name()},
                    offset + field.offset_bytes(), slots);
  }
}

}  // namespace

absl::StatusOr<Arguments> ArgumentsFromProto(const google::protobuf::Struct& args) {
  Arguments arguments;
  for (const auto& [name, value] : args.fields()) {
    absl::StatusOr<Argument> argument = FromValue(value);
    if (!argument.ok()) return InContext(Format("argument {}", Quoted(name)), argument.status());
    arguments.emplace_back(name, *std::move(argument));
  }
  return arguments;
}

absl::StatusOr<std::string> PackArguments(const v1::Signature& signature,
                                          const Arguments& arguments) {
  std::string block(signature.argument_bytes(), '\0');
  const absl::Status status =
      Packer(block).PackFields(signature.parameters(), arguments, nullptr, 0);
  if (!status.ok()) return InContext(ObjectName("kernel", signature.entry()), status);
  return block;
}

std::vector<BufferSlot> BufferSlotsOf(const v1::Signature& signature) {
  std::vector<BufferSlot> slots;
  for (const v1::Field& parameter : signature.parameters()) {
    FindBufferSlots(parameter.type(), {.field = parameter.name()}, parameter.offset_bytes(), slots);
  }
  return slots;
}

}  // namespace kiln
