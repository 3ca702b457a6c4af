#include "server/compile/reflection.h"

#include <algorithm>
#include <array>
#include <string>

#include <absl/strings/str_replace.h>

#include "backends/launch_abi.h"
#include "base/byte_range.h"
#include "server/compile/slang_pointer.h"

namespace kiln::compile {
namespace {

using Kind = slang::TypeReflection::Kind;
using TypeLayout = slang::TypeLayoutReflection;
using Variable = slang::VariableLayoutReflection;

constexpr uint64_t kMaxGroupThreads = 1024;
constexpr uint64_t kMaxGroupDepth = 64;  // CUDA's limit along z.
constexpr uint64_t kLargestAlignment = 16;
constexpr int kMaxNesting = 24;  // A deeper Type would pass the depth that protobuf parses.

// Where in the parameters a type was found.
struct Place {
  std::string path;  // Such as "lights[].color".
  bool is_global = false;
  int nesting = 0;

  Place Inside(std::string_view step) const {
    return {path + std::string(step), is_global, nesting + 1};
  }
};

std::string NameOf(TypeLayout& type) {
  SlangPointer<ISlangBlob> name;
  type.getType()->getFullName(std::out_ptr(name));
  return absl::StrReplaceAll(TextOf(name), {{", DefaultDataLayout", ""}});
}

absl::Status Unsupported(TypeLayout& type, const Place& place, std::string_view advice = "") {
  return InvalidArgument("parameter '{}' has type {}, which is not supported{}", place.path,
                         NameOf(type), advice);
}

// Reflection gives an empty struct no bytes, and the generated code may give it some:
// https://github.com/shader-slang/slang/issues/12384
absl::Status CheckNoEmptyStruct(TypeLayout& outer, const Place& place) {
  TypeLayout& type = *outer.unwrapArray();
  if (type.getKind() != Kind::Struct) return absl::OkStatus();
  if (type.getFieldCount() == 0) {
    return InvalidArgument("parameter '{}' holds the empty struct {}, which Slang lays out wrongly",
                           place.path, NameOf(type));
  }
  for (unsigned i = 0; i < type.getFieldCount(); ++i) {
    KILN_RETURN_IF_ERROR(CheckNoEmptyStruct(*type.getFieldByIndex(i)->getTypeLayout(), place));
  }
  return absl::OkStatus();
}

struct Scalar {
  slang::TypeReflection::ScalarType slang;
  v1::Type::Scalar kiln;
  const char* name;
  uint32_t size_bytes;
};

constexpr auto kScalars = std::to_array<Scalar>({
    {slang::TypeReflection::Bool, v1::Type::SCALAR_BOOL, "bool", 1},
    {slang::TypeReflection::Int8, v1::Type::SCALAR_INT8, "int8_t", 1},
    {slang::TypeReflection::UInt8, v1::Type::SCALAR_UINT8, "uint8_t", 1},
    {slang::TypeReflection::Int16, v1::Type::SCALAR_INT16, "int16_t", 2},
    {slang::TypeReflection::UInt16, v1::Type::SCALAR_UINT16, "uint16_t", 2},
    {slang::TypeReflection::Int32, v1::Type::SCALAR_INT32, "int", 4},
    {slang::TypeReflection::UInt32, v1::Type::SCALAR_UINT32, "uint", 4},
    {slang::TypeReflection::Int64, v1::Type::SCALAR_INT64, "int64_t", 8},
    {slang::TypeReflection::UInt64, v1::Type::SCALAR_UINT64, "uint64_t", 8},
    {slang::TypeReflection::IntPtr, v1::Type::SCALAR_INT64, "intptr_t", 8},
    {slang::TypeReflection::UIntPtr, v1::Type::SCALAR_UINT64, "uintptr_t", 8},
    {slang::TypeReflection::Float32, v1::Type::SCALAR_FLOAT32, "float", 4},
    {slang::TypeReflection::Float64, v1::Type::SCALAR_FLOAT64, "double", 8},
});

v1::Type ListOf(v1::Type element, size_t count, size_t stride_bytes, std::string name) {
  v1::Type type;
  type.set_name(std::move(name));
  *type.mutable_list()->mutable_element() = std::move(element);
  type.mutable_list()->set_count(count);
  type.mutable_list()->set_stride_bytes(stride_bytes);
  return type;
}

// A scalar, a vector or a matrix.
absl::StatusOr<v1::Type> DescribeNumbers(TypeLayout& type, const Place& place) {
  const auto* const scalar = std::ranges::find(kScalars, type.getScalarType(), &Scalar::slang);
  if (scalar == kScalars.end()) return Unsupported(type, place);
  v1::Type number;
  number.set_name(scalar->name);
  number.set_scalar(scalar->kiln);
  if (type.getKind() == Kind::Scalar) return number;

  const unsigned columns = type.getColumnCount();
  const std::string row_name = Format("{}{}", scalar->name, columns);
  if (type.getKind() == Kind::Vector) return ListOf(number, columns, scalar->size_bytes, row_name);

  const unsigned rows = type.getRowCount();
  const std::string name = Format("{}{}x{}", scalar->name, rows, columns);
  if (type.getMatrixLayoutMode() != SLANG_MATRIX_LAYOUT_COLUMN_MAJOR) {
    return ListOf(ListOf(number, columns, scalar->size_bytes, row_name), rows,
                  type.getSize() / rows, name);
  }
  if (!place.is_global) {
    return InvalidArgument(
        "parameter '{}' is a column_major matrix, which Slang would read by rows; make it a global",
        place.path);
  }
  return ListOf(ListOf(number, columns, type.getSize() / columns, row_name), rows,
                scalar->size_bytes, name);
}

absl::StatusOr<v1::Type::Buffer> DescribeBuffer(TypeLayout& type, const Place& place) {
  const SlangResourceAccess access = type.getResourceAccess();
  if (access != SLANG_RESOURCE_ACCESS_READ && access != SLANG_RESOURCE_ACCESS_READ_WRITE) {
    return Unsupported(type, place);
  }
  v1::Type::Buffer buffer;
  buffer.set_writable(access == SLANG_RESOURCE_ACCESS_READ_WRITE);
  switch (type.getResourceShape()) {
    case SLANG_BYTE_ADDRESS_BUFFER:
      buffer.set_element_bytes(1);
      return buffer;
    case SLANG_STRUCTURED_BUFFER: {
      TypeLayout& element = *type.getElementTypeLayout();
      KILN_RETURN_IF_ERROR(CheckNoEmptyStruct(element, place));
      if (element.getStride() == 0 || element.getStride() > UINT32_MAX) {
        return Unsupported(type, place);
      }
      buffer.set_element_bytes(element.getStride());
      return buffer;
    }
    case SLANG_TEXTURE_BUFFER:  // https://github.com/shader-slang/slang/issues/12274
      return Unsupported(type, place, "; use a StructuredBuffer");
    default:
      return Unsupported(type, place);
  }
}

absl::StatusOr<v1::Type> Describe(TypeLayout& type, const Place& place);

absl::StatusOr<v1::Field> DescribeField(Variable& variable, uint64_t base, const Place& place) {
  v1::Field field;
  field.set_name(variable.getName());
  field.set_offset_bytes(base + variable.getOffset());
  KILN_ASSIGN_OR_RETURN(*field.mutable_type(), Describe(*variable.getTypeLayout(), place));
  return field;
}

absl::StatusOr<v1::Type> Describe(TypeLayout& type, const Place& place) {
  if (place.nesting > kMaxNesting) {
    return InvalidArgument("parameter '{}' is nested over {} deep", place.path, kMaxNesting);
  }
  v1::Type result;
  result.set_name(NameOf(type));
  switch (type.getKind()) {
    case Kind::Scalar:
    case Kind::Vector:
    case Kind::Matrix:
      return DescribeNumbers(type, place);
    case Kind::Array: {
      const size_t count = type.getElementCount();
      if (count == 0 || count > backends::kMaxArgumentBytes) return Unsupported(type, place);
      KILN_ASSIGN_OR_RETURN(v1::Type element,
                            Describe(*type.getElementTypeLayout(), place.Inside("[]")));
      return ListOf(std::move(element), count,
                    type.getElementStride(SLANG_PARAMETER_CATEGORY_UNIFORM), result.name());
    }
    case Kind::Struct:
      KILN_RETURN_IF_ERROR(CheckNoEmptyStruct(type, place));
      for (unsigned i = 0; i < type.getFieldCount(); ++i) {
        Variable& field = *type.getFieldByIndex(i);
        KILN_ASSIGN_OR_RETURN(
            *result.mutable_structure()->add_fields(),
            DescribeField(field, 0, place.Inside(Format(".{}", field.getName()))));
      }
      return result;
    case Kind::Resource: {
      KILN_ASSIGN_OR_RETURN(*result.mutable_buffer(), DescribeBuffer(type, place));
      return result;
    }
    case Kind::Pointer:
      result.mutable_pointer();
      return result;
    default:
      return Unsupported(type, place);
  }
}

// Adds a parameter whose offset counts from `base`, and grows the block to hold it.
absl::Status AddParameter(Variable& variable, uint64_t base, bool is_global,
                          v1::Signature& signature) {
  const std::string name = variable.getName();
  const uint64_t offset = base + variable.getOffset();
  const uint64_t size = variable.getTypeLayout()->getSize();
  if (size > backends::kMaxArgumentBytes || offset + size > backends::kMaxArgumentBytes) {
    return InvalidArgument(
        "parameter '{}', of {} bytes at offset {}, exceeds the {} bytes that all arguments may "
        "take; pass it in a buffer",
        name, size, offset, backends::kMaxArgumentBytes);
  }
  if (std::ranges::contains(signature.parameters(), name, &v1::Field::name)) {
    return InvalidArgument("two parameters are named '{}', and arguments go by name", name);
  }
  KILN_ASSIGN_OR_RETURN(*signature.add_parameters(),
                        DescribeField(variable, base, {.path = name, .is_global = is_global}));
  signature.set_argument_bytes(std::max<uint64_t>(signature.argument_bytes(), offset + size));
  return absl::OkStatus();
}

absl::Status AddGroupSize(slang::EntryPointReflection& entry, v1::Signature& signature) {
  std::array<SlangUInt, 3> size = {};
  entry.getComputeThreadGroupSize(size.size(), size.data());
  const auto [x, y, z] = size;
  if (std::max(x, y) > kMaxGroupThreads || z > kMaxGroupDepth || x * y * z == 0 ||
      x * y * z > kMaxGroupThreads) {
    return InvalidArgument(
        "entry point '{}' has numthreads({}, {}, {}), but a group has 1 to {} threads, and at most "
        "{} along z",
        signature.entry(), x, y, z, kMaxGroupThreads, kMaxGroupDepth);
  }
  signature.mutable_group_size()->Assign(size.begin(), size.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ArgumentLayout> Reflect(slang::ProgramLayout& program) {
  slang::EntryPointReflection& entry = *program.getEntryPointByIndex(0);
  ArgumentLayout layout;
  v1::Signature& signature = layout.signature;
  signature.set_entry(entry.getName());
  if (entry.getStage() != SLANG_STAGE_COMPUTE) {
    return InvalidArgument("entry point '{}' is not a compute shader", signature.entry());
  }
  KILN_RETURN_IF_ERROR(AddGroupSize(entry, signature));

  constexpr uint32_t kHeaderBytes = sizeof(backends::LaunchHeader);
  signature.set_argument_bytes(kHeaderBytes);
  for (unsigned i = 0; i < program.getParameterCount(); ++i) {
    KILN_RETURN_IF_ERROR(
        AddParameter(*program.getParameterByIndex(i), kHeaderBytes, /*is_global=*/true, signature));
  }
  const uint32_t entry_base = RoundUp(signature.argument_bytes(), kLargestAlignment);
  layout.globals_bytes = entry_base - kHeaderBytes;
  signature.set_argument_bytes(entry_base);

  for (unsigned i = 0; i < entry.getParameterCount(); ++i) {
    Variable& parameter = *entry.getParameterByIndex(i);
    TypeLayout& type = *parameter.getTypeLayout();
    KILN_RETURN_IF_ERROR(CheckNoEmptyStruct(type, {.path = parameter.getName()}));
    if (type.getSize() == 0) continue;  // A system value, such as the thread's index.
    KILN_RETURN_IF_ERROR(AddParameter(parameter, entry_base, /*is_global=*/false, signature));
    layout.entry_parameters.push_back(
        {.offset_bytes = signature.parameters().rbegin()->offset_bytes(),
         .size_bytes = static_cast<uint32_t>(type.getSize())});
  }
  return layout;
}

}  // namespace kiln::compile
