#pragma once

#include <version>

// Users may include the client's headers with a standard library that has no <format>, such as
// GCC 12's. So those headers' inline code must not call Format, nor anything that does.
#ifdef __cpp_lib_format

#include <format>
#include <string>
#include <string_view>

namespace kiln {

std::string FormatErased(std::string_view format, std::format_args args);

// std::format, compiled once: calling that directly adds seconds to a file's build.
template <typename... Args>
std::string Format(std::format_string<const Args&...> format, const Args&... args) {
  return FormatErased(format.get(), std::make_format_args(args...));
}

}  // namespace kiln

#endif  // __cpp_lib_format
