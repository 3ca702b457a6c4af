#pragma once

#include <iostream>
#include <string>

#include <google/protobuf/json/json.h>

#include "base/status.h"

namespace kiln::cli {

// On stdout, under the field names of its .proto file.
inline absl::Status PrintJson(const google::protobuf::Message& message) {
  std::string json;
  KILN_RETURN_IF_ERROR(
      google::protobuf::json::MessageToJsonString(message, &json,
                                                  {.add_whitespace = true,
                                                   .always_print_fields_with_no_presence = true,
                                                   .preserve_proto_field_names = true,
                                                   .unquote_int64_if_possible = true}));
  std::cout << json;
  return absl::OkStatus();
}

}  // namespace kiln::cli
