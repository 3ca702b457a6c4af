// From a struct of options to the messages that have fields of the same names.

#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <absl/log/absl_log.h>
#include <boost/pfr/core_name.hpp>
#include <google/protobuf/message.h>

#include "base/text.h"
#include "client/cpp/buffer.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/material.h"

namespace kiln {

// Each option goes to the first message that has its field. A variant is left to the caller.
// INVALID_ARGUMENT for text that is not UTF-8.
absl::Status SetOptions(const auto& options, auto&... messages);

// Sets a field, or adds to a repeated one. `what` is for errors.
template <typename Value>
absl::Status SetOption(google::protobuf::Message& message,
                       const google::protobuf::FieldDescriptor* field, const Value& value,
                       std::string_view what) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
#define KILN_PUT(Type, value)                                      \
  (field->is_repeated() ? fields.Add##Type(&message, field, value) \
                        : fields.Set##Type(&message, field, value))
  if constexpr (requires { value.has_value(); }) {
    if (value) return SetOption(message, field, *value, what);
  } else if constexpr (std::same_as<Value, bool>) {
    KILN_PUT(Bool, value);
  } else if constexpr (std::same_as<Value, uint32_t>) {
    KILN_PUT(UInt32, value);
  } else if constexpr (std::same_as<Value, uint64_t>) {
    KILN_PUT(UInt64, value);
  } else if constexpr (std::same_as<Value, Buffer>) {
    KILN_PUT(UInt64, value.handle());
  } else if constexpr (std::same_as<Value, float>) {
    KILN_PUT(Float, value);
  } else if constexpr (std::is_enum_v<Value>) {
    KILN_PUT(EnumValue, static_cast<int>(value));
  } else if constexpr (std::same_as<Value, std::string>) {
    KILN_RETURN_IF_ERROR(CheckText(what, value));
    KILN_PUT(String, value);
  } else if constexpr (std::ranges::range<Value>) {
    for (const auto& each : value) KILN_RETURN_IF_ERROR(SetOption(message, field, each, what));
  } else {
    google::protobuf::Message& inner =
        *(field->is_repeated() ? fields.AddMessage(&message, field)
                               : fields.MutableMessage(&message, field));
    if constexpr (std::same_as<Value, TextureMap>) {
      auto& map = google::protobuf::DownCastMessage<v1::TextureMap>(inner);
      map.set_texture(value.texture.handle());
      *map.mutable_sampler() = ToProto(value.sampler);
      map.set_uv_set(value.uv_set);
      map.mutable_uv_transform()->Assign(value.uv_transform.begin(), value.uv_transform.end());
    } else if constexpr (requires { value.first; }) {
      const google::protobuf::Descriptor& entry = *field->message_type();
      KILN_RETURN_IF_ERROR(
          SetOption(inner, entry.map_key(), value.first, Format("a name in {}", what)));
      return SetOption(inner, entry.map_value(), value.second, Quoted(value.first));
    } else {
      return SetOptions(value, inner);
    }
  }
#undef KILN_PUT
  return absl::OkStatus();
}

absl::Status SetOptions(const auto& options, auto&... messages) {
  const std::array<google::protobuf::Message*, sizeof...(messages)> all = {&messages...};
  absl::Status status;
  boost::pfr::for_each_field_with_name(options, [&](std::string_view name, const auto& value) {
    if constexpr (!requires { value.valueless_by_exception(); }) {
      for (google::protobuf::Message* message : all) {
        const auto* field = message->GetDescriptor()->FindFieldByName(name);
        if (field != nullptr) return status.Update(SetOption(*message, field, value, name));
      }
      ABSL_LOG(FATAL) << all.front()->GetTypeName() << " lacks " << name;
    }
  });
  return status;
}

}  // namespace kiln
