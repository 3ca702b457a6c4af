// The daemon's log, on standard error, a line to a record. This keeps spdlog's headers to one file.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln {

struct LogOptions {
  // Such as "warn,compile=debug": the least level of all categories, and then of some.
  std::string levels = "info";
  bool json = false;
};

// INVALID_ARGUMENT, naming what it does not know, unless it is as LogOptions::levels.
absl::Status CheckLogLevels(std::string_view levels);

// Call it before any thread has started. Each record names the `process`.
void StartLog(const std::string& process, const LogOptions& options);

// One category of the log. Thread-safe. Pass users' text through Quoted.
class Log {
 public:
  enum class Category : uint8_t {
    kDaemon,
    kAdapter,
    kSession,
    kAccess,
    kCompile,
    kRequest,
    kDriver
  };

  explicit constexpr Log(Category category) : category_(category) {}

  template <typename... Args>
  void Debug(std::format_string<const Args&...> format, const Args&... args) const {
    Write(Level::kDebug, format.get(), std::make_format_args(args...));
  }
  template <typename... Args>
  void Info(std::format_string<const Args&...> format, const Args&... args) const {
    Write(Level::kInfo, format.get(), std::make_format_args(args...));
  }
  template <typename... Args>
  void Warn(std::format_string<const Args&...> format, const Args&... args) const {
    Write(Level::kWarn, format.get(), std::make_format_args(args...));
  }
  template <typename... Args>
  void Error(std::format_string<const Args&...> format, const Args&... args) const {
    Write(Level::kError, format.get(), std::make_format_args(args...));
  }

 private:
  enum class Level : uint8_t { kDebug, kInfo, kWarn, kError };

  void Write(Level level, std::string_view format, std::format_args args) const;

  Category category_;
};

inline constexpr Log kDaemonLog(Log::Category::kDaemon);
inline constexpr Log kAdapterLog(Log::Category::kAdapter);
inline constexpr Log kSessionLog(Log::Category::kSession);
inline constexpr Log kAccessLog(Log::Category::kAccess);
inline constexpr Log kCompileLog(Log::Category::kCompile);
inline constexpr Log kRequestLog(Log::Category::kRequest);
inline constexpr Log kDriverLog(Log::Category::kDriver);

}  // namespace kiln
