#pragma once

#include <string_view>

namespace kiln {

// The Python package's metadata says the same.
inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace kiln
