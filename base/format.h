#pragma once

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
