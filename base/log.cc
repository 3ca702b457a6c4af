#include "base/log.h"

#include <array>
#include <utility>

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

namespace kiln {

void StartLog(const std::string& process_name, const std::string& least_level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt(process_name));
  spdlog::set_level(spdlog::level::from_str(least_level));
}

void LogLine(LogLevel level, std::string_view line) {
  static constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info,
                                         spdlog::level::warn, spdlog::level::err};
  spdlog::log(kLevels[std::to_underlying(level)], spdlog::string_view_t(line));
}

}  // namespace kiln
