#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <google/protobuf/message.h>

#include "tests/fuzz/choices.h"

namespace kiln::fuzz {

// Fills any message from a fuzzer's choices, by reflection, so that new requests need no new code.
// It favours the values that get past the first checks: live handles, small numbers, known names.
class RequestMaker {
 public:
  RequestMaker(Choices& choices, const std::vector<uint64_t>& handles)
      : choices_(choices), handles_(handles) {}

  void Fill(google::protobuf::Message& message, int depth = 0) {
    const auto* type = message.GetDescriptor();
    if (type->field_count() == 0 || depth > 12) return;
    for (size_t left = depth == 0 ? 1 : choices_.Below(10); left > 0 && !choices_.empty(); --left) {
      Add(message, *type->field(static_cast<int>(choices_.Below(type->field_count()))), depth);
    }
  }

 private:
  using Field = google::protobuf::FieldDescriptor;

  uint64_t Handle() { return handles_[choices_.Below(handles_.size())]; }

  uint64_t Number(const Field& field) {
    const size_t kind = choices_.Below(8);
    // A grid is small, or too large to be taken: nothing ends a long kernel here.
    if (field.name() == "threads")
      return kind != 0 ? choices_.Below(4) : UINT64_MAX - choices_.Below(4);
    if (kind < 3) return Handle();
    if (kind < 6) return choices_.Below(kind == 3 ? 5 : 256);
    return kind == 6 ? (uint64_t{1} << choices_.Below(64)) + choices_.Below(3) - 1
                     : choices_.Any<uint64_t>();
  }

  double Real() {
    return choices_.Below(4) != 0 ? choices_.Any<int8_t>() / 4.0 : choices_.Any<double>();
  }

  std::string Text() {
    static constexpr auto kWords = std::to_array(
        {"a", "v", "m", "data", "image", "x", "buffer", "texture", "offset", "size_bytes",
         "read_only", "level", "filter", "address", "nearest", "clamp", "color", "depth", "label"});
    const size_t kind = choices_.Below(4);
    if (kind == 0) return std::to_string(Handle());
    if (kind > 1) return kWords[choices_.Below(kWords.size())];
    std::string text(choices_.Bytes(choices_.Below(8)));
    for (char& letter : text) letter &= 0x7f;
    return text;
  }

  // Packed arguments are words, some of them handles.
  std::string Words() {
    std::string bytes;
    for (size_t left = choices_.Below(32); left > 0; --left) {
      const size_t kind = choices_.Below(4);
      const uint64_t word = kind == 0 ? choices_.Any<uint64_t>() : kind == 1 ? Handle() : 0;
      bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    return bytes.append(choices_.Bytes(choices_.Below(24)));
  }

  void Add(google::protobuf::Message& message, const Field& field, int depth) {
    using google::protobuf::Reflection;
    const Reflection& access = *message.GetReflection();
    const auto put = [&](auto set, auto add, auto value) {
      (access.*(field.is_repeated() ? add : set))(&message, &field, value);
    };
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32:
        return put(&Reflection::SetInt32, &Reflection::AddInt32, Number(field));
      case Field::CPPTYPE_INT64:
        return put(&Reflection::SetInt64, &Reflection::AddInt64, Number(field));
      case Field::CPPTYPE_UINT32:
        return put(&Reflection::SetUInt32, &Reflection::AddUInt32, Number(field));
      case Field::CPPTYPE_UINT64:
        return put(&Reflection::SetUInt64, &Reflection::AddUInt64, Number(field));
      case Field::CPPTYPE_DOUBLE:
        return put(&Reflection::SetDouble, &Reflection::AddDouble, Real());
      case Field::CPPTYPE_FLOAT:
        return put(&Reflection::SetFloat, &Reflection::AddFloat, Real());
      case Field::CPPTYPE_BOOL:
        return put(&Reflection::SetBool, &Reflection::AddBool, choices_.Below(2) == 0);
      case Field::CPPTYPE_ENUM:
        return put(&Reflection::SetEnumValue, &Reflection::AddEnumValue, choices_.Below(12));
      case Field::CPPTYPE_STRING: {
        std::string text = field.type() == Field::TYPE_BYTES ? Words() : Text();
        return field.is_repeated() ? access.AddString(&message, &field, std::move(text))
                                   : access.SetString(&message, &field, std::move(text));
      }
      case Field::CPPTYPE_MESSAGE:
        return Fill(*(field.is_repeated() ? access.AddMessage(&message, &field)
                                          : access.MutableMessage(&message, &field)),
                    depth + 1);
    }
  }

  Choices& choices_;
  const std::vector<uint64_t>& handles_;
};

}  // namespace kiln::fuzz
