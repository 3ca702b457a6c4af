// The daemon's log, on standard error. This keeps spdlog's headers to one file.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/format.h"

namespace kiln {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Each line starts with `process_name`. `least_level` is one of spdlog's names, such as "info".
void StartLog(const std::string& process_name, const std::string& least_level);

void LogLine(LogLevel level, std::string_view line);

// Pass users' text through Quoted.
template <typename... Args>
void Log(LogLevel level, std::format_string<const Args&...> format, const Args&... args) {
  LogLine(level, Format(format, args...));
}

}  // namespace kiln
