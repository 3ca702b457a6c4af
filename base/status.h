// Making and passing on errors. A message names the object, the value and the limit.

#pragma once

#include <cerrno>
#include <string_view>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include "base/format.h"

#ifdef __cpp_lib_format  // See base/format.h.

namespace kiln {

// Makes errors of one code, with a message formatted as by Format.
template <absl::StatusCode kCode>
struct ErrorMaker {
  template <typename... Args>
  absl::Status operator()(std::format_string<const Args&...> format, const Args&... args) const {
    return {kCode, Format(format, args...)};
  }
};

// NOLINTBEGIN(readability-identifier-naming): these are called like functions.
inline constexpr ErrorMaker<absl::StatusCode::kAborted> Aborted;
inline constexpr ErrorMaker<absl::StatusCode::kDeadlineExceeded> DeadlineExceeded;
inline constexpr ErrorMaker<absl::StatusCode::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorMaker<absl::StatusCode::kInternal> Internal;
inline constexpr ErrorMaker<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorMaker<absl::StatusCode::kOutOfRange> OutOfRange;
inline constexpr ErrorMaker<absl::StatusCode::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorMaker<absl::StatusCode::kUnavailable> Unavailable;
inline constexpr ErrorMaker<absl::StatusCode::kUnimplemented> Unimplemented;
// NOLINTEND(readability-identifier-naming)

// The error for the current errno, after a message that says what was tried.
template <typename... Args>
absl::Status SystemError(std::format_string<const Args&...> format, const Args&... args) {
  const int number = errno;
  return absl::ErrnoToStatus(number, Format(format, args...));
}

// The same error, with "`context`: " in front of its message.
inline absl::Status InContext(std::string_view context, const absl::Status& error) {
  return {error.code(), Format("{}: {}", context, error.message())};
}

}  // namespace kiln

#endif  // __cpp_lib_format

#define KILN_RETURN_IF_ERROR(...)                                                        \
  do {                                                                                   \
    if (absl::Status kiln_status = (__VA_ARGS__); !kiln_status.ok()) return kiln_status; \
  } while (false)

// KILN_ASSIGN_OR_RETURN(auto value, Function()); `target` may also be an existing variable.
#define KILN_ASSIGN_OR_RETURN(target, ...) \
  KILN_ASSIGN_OR_RETURN_AS(KILN_JOIN(kiln_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define KILN_ASSIGN_OR_RETURN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!result.ok()) return result.status();           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define KILN_JOIN(left, right) KILN_JOIN_EXPANDED(left, right)
#define KILN_JOIN_EXPANDED(left, right) left##right
