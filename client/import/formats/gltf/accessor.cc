#include "client/import/formats/gltf/accessor.h"

#include <algorithm>
#include <concepts>
#include <cstring>
#include <limits>
#include <utility>

#include "base/text.h"

namespace kiln::gltf {
namespace {

// Calls `function` with a value of the component's type.
auto WithType(Component component, const auto& function) {
  switch (component) {
    case Component::kInt8:
      return function(int8_t{});
    case Component::kUint8:
      return function(uint8_t{});
    case Component::kInt16:
      return function(int16_t{});
    case Component::kUint16:
      return function(uint16_t{});
    case Component::kInt32:
      return function(int32_t{});
    case Component::kUint32:
      return function(uint32_t{});
    case Component::kFloat:
      break;
  }
  return function(float{});
}

uint64_t RowBytes(const Accessor& accessor) {
  return accessor.width * WithType(accessor.component, [](auto value) { return sizeof(value); });
}

absl::StatusOr<Component> ComponentOf(Json type) {
  const uint64_t number = type.Count();
  if (number < std::to_underlying(Component::kInt8) ||
      number > std::to_underlying(Component::kFloat)) {
    return type.Fail(Format("is {}, which is no type of component", number));
  }
  return static_cast<Component>(number);
}

// Nothing that is drawn has a MAT2 or a MAT3.
absl::StatusOr<uint32_t> WidthOf(Json type) {
  for (const auto& [name, width] :
       {std::pair("SCALAR", 1), {"VEC2", 2}, {"VEC3", 3}, {"VEC4", 4}, {"MAT4", 16}}) {
    if (type.Text() == name) return width;
  }
  return type.Fail(Format("is {}, which does not suit its use", Quoted(type.Text())));
}

}  // namespace

glm::dvec4 Accessor::At(uint64_t row, uint32_t first, glm::dvec4 fill) const {
  const char* bytes = data != nullptr ? data + (row * stride) : nullptr;
  if (!replaced.empty()) {
    if (const auto found = replaced.find(row); found != replaced.end()) bytes = found->second;
  }
  return WithType(component, [&]<typename Value>(Value value) {
    for (uint32_t index = first; index < std::min(width, first + 4); ++index) {
      if (bytes != nullptr) std::memcpy(&value, bytes + (index * sizeof(value)), sizeof(value));
      double& number = fill[index - first] = value;
      if (std::integral<Value> && normalized) {
        number = std::max(number / std::numeric_limits<Value>::max(), -1.0);
      }
    }
    return fill;
  });
}

double Accessor::full_scale() const {
  return WithType(component, [&]<typename Value>(Value /*value*/) -> double {
    return std::integral<Value> && !normalized ? std::numeric_limits<Value>::max() : 1;
  });
}

absl::StatusOr<const Accessor*> Accessors::Find(Json index, uint32_t least_width) {
  const Json json = document_.Find("accessors", index);
  const auto [entry, is_new] = known_.try_emplace(json.identity());
  Accessor& accessor = entry->second;
  if (is_new) {
    accessor.count = json["count"].Count();
    accessor.normalized = json["normalized"].Flag(false);
    KILN_ASSIGN_OR_RETURN(accessor.component, ComponentOf(json["componentType"]));
    KILN_ASSIGN_OR_RETURN(accessor.width, WidthOf(json["type"]));
    if (json["bufferView"]) KILN_RETURN_IF_ERROR(Locate(json, accessor));
    if (json["sparse"]) KILN_RETURN_IF_ERROR(Replace(json["sparse"], accessor));
  }
  KILN_RETURN_IF_ERROR(json.status());
  if (accessor.width >= least_width) return &accessor;
  return index.Fail(Format("names an accessor with {} numbers in each element, but needs {}",
                           accessor.width, least_width));
}

absl::Status Accessors::Locate(Json place, Accessor& accessor) {
  const Json view = document_.Find("bufferViews", place["bufferView"]);
  KILN_ASSIGN_OR_RETURN(const std::string_view bytes, document_.BytesOf(view));
  const uint64_t offset = place["byteOffset"].Count(0);
  const uint64_t row_bytes = RowBytes(accessor);
  const uint64_t stride = view["byteStride"].Count(0);
  accessor.stride = stride != 0 ? stride : row_bytes;
  if (accessor.count == 0) return absl::OkStatus();
  if (offset + row_bytes > bytes.size() ||
      accessor.count - 1 > (bytes.size() - offset - row_bytes) / accessor.stride) {
    return place.Fail(Format("has {} elements of {} bytes from byte {}, in a buffer view of {}",
                             accessor.count, accessor.stride, offset, bytes.size()));
  }
  accessor.data = &bytes[offset];
  return absl::OkStatus();
}

absl::Status Accessors::Replace(Json sparse, Accessor& accessor) {
  const uint64_t count = sparse["count"].Count();
  Accessor rows = {.count = count, .width = 1};
  KILN_ASSIGN_OR_RETURN(rows.component, ComponentOf(sparse["indices"]["componentType"]));
  KILN_RETURN_IF_ERROR(Locate(sparse["indices"], rows));
  Accessor values = {.count = count, .width = accessor.width, .component = accessor.component};
  KILN_RETURN_IF_ERROR(Locate(sparse["values"], values));
  KILN_RETURN_IF_ERROR(document_.context().Reserve(kDecodedBytes, count * 2 * sizeof(uint64_t)));
  for (uint64_t index = 0; index < count; ++index) {
    const double row = rows.At(index).x;
    if (const bool exists = row >= 0 && row < accessor.count; !exists) {
      return sparse.Fail(Format("replaces element {} of {}", row, accessor.count));
    }
    accessor.replaced[static_cast<uint64_t>(row)] = values.data + (index * values.stride);
  }
  return absl::OkStatus();
}

}  // namespace kiln::gltf
