// The syntax that OBJ files and their material libraries share.

#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>

#include "base/status.h"

namespace kiln::obj {

// Calls `take` with each statement's keyword, in lower case, and the rest of it. A line that ends
// with a backslash goes on in the next. Comments are passed too.
// An error stops it, and gains the line's number.
absl::Status ForEachStatement(
    std::string_view bytes,
    absl::FunctionRef<absl::Status(std::string_view keyword, std::string_view rest)> take);

// The caller removes a comment, since names such as "Material #25" hold that sign too.
std::string_view WithoutComment(std::string_view rest);

}  // namespace kiln::obj
